#include "tables/parquet.h"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <random>

#include "base/error.h"
#include "support/support.h"

namespace servefit::test {
namespace {

std::string parquet_sample(const std::string& name) {
  return read_bytes(source_folder() / "tests/tables/parquet" / (name + ".parquet"), kMaxTableFileSize);
}

TEST(Parquet, ReadsEachCodecEncodingAndPageVersion) {
  for (const char* name : {"snappy", "zstd_v2", "plain"}) {
    const DataColumns table = parse_parquet(parquet_sample(name), name);
    ASSERT_EQ(table.rows, 300U) << name;
    for (std::size_t i = 0; i < table.rows; ++i) {
      const auto number = [&](const char* column) { return table.find(column)->numbers.at(i); };
      const DataColumn& word = *table.find("word");
      ASSERT_EQ(number("big"), i % 50 * 1e10 - 7);
      ASSERT_EQ(number("small"), std::floor(i / 100.0));
      ASSERT_TRUE(i % 7 == 0 ? std::isnan(number("real")) : number("real") == i % 40 / 8.0);
      ASSERT_EQ(number("single"), i % 3 / 2.0);
      ASSERT_EQ(number("flag"), i % 3 == 0 ? 1 : 0);
      ASSERT_EQ(word.words.at(word.codes.at(i)), i % 11 == 0 ? "" : fmt::format("é{}", i % 5));
    }
  }
}

TEST(Parquet, RefusesByNameWhatItLacks) {
  const auto refusal = [](const char* name) {
    return error_of([&] { parse_parquet(parquet_sample(name), "t.parquet"); });
  };
  EXPECT_TRUE(contains(refusal("gzip"), "t.parquet: the compression GZIP is not supported"));
  EXPECT_TRUE(contains(refusal("delta"), "DELTA_BINARY_PACKED"));
  EXPECT_TRUE(contains(refusal("nested"), "nested column \"list\""));
  EXPECT_TRUE(contains(refusal("oversized"), "2,000,001 rows pass the limit"));
}

TEST(Parquet, PassesOverColumnsThatAreNotWanted) {
  const DataColumns table =
      parse_parquet(parquet_sample("delta"), "t", [](std::string_view name) { return name == "small"; });
  ASSERT_EQ(table.columns.size(), 1U);
  EXPECT_EQ(table.columns[0].numbers.back(), 2);
}

TEST(Parquet, EveryTruncationIsAnError) {
  const std::string whole = parquet_sample("snappy");
  for (std::size_t size = 0; size < whole.size(); ++size) {
    ASSERT_TRUE(
        contains(error_of([&] { parse_parquet(whole.substr(0, size), "t.parquet"); }), "t.parquet: damaged"));
  }
}

TEST(Parquet, DamageGivesAnErrorOrATableOfTheRightShape) {
  std::mt19937 random(7);
  int refused = 0;
  for (const char* name : {"snappy", "zstd_v2", "plain"}) {
    const std::string whole = parquet_sample(name);
    for (int trial = 0; trial < 1500; ++trial) {
      std::string bytes = whole;
      for (int flips = 0; flips <= trial % 3; ++flips)
        bytes[random() % bytes.size()] = static_cast<char>(random());
      try {
        const DataColumns table = parse_parquet(bytes, "t");
        for (const DataColumn& column : table.columns) {
          ASSERT_EQ(column.is_text ? column.codes.size() : column.numbers.size(), table.rows);
        }
      } catch (const InputError&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 500);
}

std::string dump_of(const DataColumns& table) {
  std::string dump;
  for (const DataColumn& column : table.columns) {
    dump += column.name + "\n";
    for (const std::uint32_t code : column.codes) dump.append(column.words[code]).push_back('\n');
    dump.append(reinterpret_cast<const char*>(column.numbers.data()), column.numbers.size() * sizeof(double));
  }
  return dump;
}

// SERVEFIT_PYTHON names a Python that has pyarrow.
TEST(Parquet, ReadsThePublishedTablesAsPyarrowDoes) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string python = environment("SERVEFIT_PYTHON").value_or("python3");
  if (std::system((python + " -c 'import pyarrow' 2>/dev/null").c_str()) != 0) GTEST_SKIP() << "no pyarrow";
  std::vector<fs::path> files;
  std::string command =
      fmt::format("{} '{}/tests/tables/with_pyarrow.py' dump", python, source_folder().string());
  for (const auto& entry : fs::recursive_directory_iterator(shared_data() / "kernels")) {
    if (entry.path().extension() == ".parquet")
      command += " '" + files.emplace_back(entry.path()).string() + "'";
  }
  ASSERT_FALSE(files.empty());
  const std::unique_ptr<FILE, int (*)(FILE*)> oracle(popen(command.c_str(), "r"), pclose);
  for (const fs::path& file : files) {
    const std::string ours = dump_of(parse_parquet(read_bytes(file, kMaxTableFileSize), file.string()));
    std::string theirs(ours.size(), '\0');
    ASSERT_EQ(std::fread(theirs.data(), 1, theirs.size(), oracle.get()), ours.size()) << file;
    ASSERT_TRUE(ours == theirs) << file;
  }
  EXPECT_EQ(std::fgetc(oracle.get()), EOF);
}

}  // namespace
}  // namespace servefit::test
