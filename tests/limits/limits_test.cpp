// Holds the table of limits in docs/formats.md to the real program, through the scripts of cases.yaml.
#include <set>

#include "support/script.h"

namespace servefit::test {
namespace {

// A sanitizer maps terabytes for itself, and is several times slower.
#ifndef __has_feature
#define __has_feature(name) 0  // NOLINT: GCC 12 lacks it
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

Node limit_cases() { return read_document(source_folder() / "tests/limits/cases.yaml"); }

void pass_limits(bool costly) {
  const Node rows = limit_cases();
  for (const Node& row : rows.fields()) {
    for (const Node& entry : row.items()) {
      entry.allow_keys({"limit", "at", "run", "says", "status", "taken", "costly", "memory_mib"});
      if ((entry.find("costly") != nullptr) != costly) continue;
      const auto number_or = [&](const char* key, double usual) {
        return static_cast<std::int64_t>(entry.find(key) != nullptr ? entry.at(key).number() : usual);
      };
      // The figure that the page gives is the one that is tried, and that the message must name.
      const std::string limit = entry.at("limit").text();
      const std::vector<std::string_view> words = split(limit, ' ');
      const double unit = words.at(1) == "MiB" ? 0x1p20 : words[1] == "GiB" ? 0x1p30 : 1;
      std::string digits(words[0]);
      std::erase(digits, ',');
      const double most = to_number(digits).value_or(0) * unit;
      const std::string named = unit > 1 ? format_bytes(Bytes{most}) : std::string(words[0]);
      const auto script = [&](int beyond) {
        return fmt::format(
            "ulimit -t {}; {}n={}\n{}", (costly ? 600 : 30) * (kSanitized ? 10 : 1),
            kSanitized ? "" : fmt::format("ulimit -d {}; ", 1024 * number_or("memory_mib", 512)),
            number_or("at", most) + beyond, entry.at("run").text());
      };
      SCOPED_TRACE(row.key() + ": " + limit);
      EXPECT_TRUE(Shell().ends(script(1), static_cast<int>(number_or("status", 2)),
                               entry.find("says") != nullptr ? entry.at("says").text() : named));
      if (entry.find("taken") == nullptr) continue;
      EXPECT_TRUE(Shell().ends(script(0), static_cast<int>(number_or("taken", 0))));
    }
  }
}

TEST(Limits, EachIsNamedWhenPassed) { pass_limits(false); }

// Minutes, and gigabytes of memory and disk. Run it with --gtest_also_run_disabled_tests.
TEST(Limits, DISABLED_SoAreTheCostlyOnes) { pass_limits(true); }

TEST(Limits, ThePageAndTheCasesListTheSame) {
  std::set<std::string> tested;
  const Node rows = limit_cases();
  for (const Node& row : rows.fields()) {
    for (const Node& entry : row.items()) tested.insert(row.key() + ": " + entry.at("limit").text());
  }
  const std::string page = read_text(source_folder() / "docs/formats.md", mebibytes(1));
  const std::size_t start = page.find("--- |\n", page.find("## Limits")) + 6;
  for (const auto line :
       split(std::string_view(page).substr(start, page.find("\n\n", start) - start), '\n')) {
    const std::vector<std::string_view> cells = split(line, '|');
    for (const std::string_view limit : split(cells.at(2), ';')) {
      const std::string listed = fmt::format("{}: {}", trim(cells[1]), trim(limit));
      EXPECT_EQ(tested.erase(listed), 1U) << "there is no case for " << listed;
    }
  }
  EXPECT_EQ(tested, std::set<std::string>()) << "these are not on the page";
}

}  // namespace
}  // namespace servefit::test
