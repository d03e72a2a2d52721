#include <fmt/core.h>
#include <servefit/servefit.h>

#include <cstdlib>
#include <set>

#include "support/support.h"

namespace servefit::test {
namespace {

std::vector<v1::Argument> split_arguments(int gpus) {
  return {
      {"gpus", gpus}, {"prefill_rate", 2.0}, {"prefill-gpus", 4}, {"decode-rate", "20"}, {"decode-gpus", 4}};
}

int failure_status(const std::function<void()>& action, std::string_view part) {
  try {
    action();
  } catch (const v1::Failure& failure) {
    EXPECT_TRUE(contains(failure.what(), part));
    return failure.status();
  }
  return 0;
}

TEST(Library, ReadsFieldsAndRendersEveryForm) {
  const v1::Result split = v1::run("split", split_arguments(16));
  EXPECT_EQ(split.status(), 0);
  EXPECT_EQ(split.number("prefill_workers"), 3);
  EXPECT_EQ(split.number("requests_per_s"), 6);
  EXPECT_EQ(split.to_csv(), "prefill_workers,decode_workers,requests_per_s,gpus\n3,1,6,16\n");
  EXPECT_EQ(parse_json(split.to_json(), "").at("schema").number(), 1);
  for (const std::string& page : {split.to_text(), split.to_markdown(), split.to_html()})
    EXPECT_TRUE(contains(page, "3 prefill + 1 decode"));
  EXPECT_EQ(v1::run("split", split_arguments(7)).status(), 1);
}

TEST(Library, PathsGoThroughListsAndStopAtNull) {
  std::vector<v1::Argument> job = {{"model", "Qwen3-8B"}, {"device", {"h100_sxm"}}, {"gpus", 1}, {"isl", 512},
                                   {"osl", 64},           {"explain", true}};
  const v1::Result plan = v1::run("plan", job);
  EXPECT_EQ(plan.size("best.workers"), 1U);
  EXPECT_EQ(plan.text("best.workers.0.device"), "h100_sxm");
  EXPECT_EQ(failure_status([&] { plan.number("best.ttft_s"); }, "ttft_ms"), 2);
  EXPECT_EQ(failure_status([&] { plan.number("best.workers.1.tp"); }, "best.workers.1.tp"), 2);
  job.emplace_back("tpot", 0.01);
  EXPECT_EQ(v1::run("plan", job).number("best.ttft_ms"), std::nullopt);
}

TEST(Library, BadInputThrowsAFailure) {
  EXPECT_EQ(failure_status([] { v1::run("plna", {}); }, "plan"), 2);
  EXPECT_EQ(failure_status([] { v1::run("plan", {{"gpsu", 1}}); }, "gpus"), 2);
  EXPECT_EQ(failure_status([] { v1::run("plan", {{"gpus", 1}, {"gpus", 2}}); }, "twice"), 2);
  EXPECT_EQ(failure_status([] { v1::run("plan", {{"gpus", {"1", "2"}}}); }, "one value"), 2);
}

TEST(Library, ProgressCanStopARun) {
  struct Enough {};
  const std::vector<v1::Argument> job = {{"model", "Qwen3-8B"}, {"device", "h100_sxm"},
                                         {"isl", 64},           {"osl", 4},
                                         {"rate", 100},         {"requests", 100000}};
  EXPECT_THROW(v1::run("simulate", job, [](std::string_view, double) { throw Enough{}; }), Enough);
}

TEST(Library, AnotherProjectBuildsAgainstTheInstalledPackage) {
  const Scratch scratch;
  const std::string script = fmt::format(
      "cd '{0}' && ('{1}' --install '{2}' --prefix \"$PWD/first\" && mv first prefix && "
      "'{1}' -S '{3}/examples/cpp' -B app -G '{4}' -C '{2}/tests/toolchain.cmake' "
      "-DCMAKE_PREFIX_PATH='{0}/prefix' && "
      "'{1}' --build app && app/best_plan >out && prefix/bin/servefit --version) >log 2>&1",
      scratch.path().string(), SERVEFIT_CMAKE, SERVEFIT_BUILD_DIR, source_folder().string(),
      SERVEFIT_GENERATOR);
  ASSERT_EQ(std::system(script.c_str()), 0) << read_text(scratch.path() / "log", mebibytes(1));

  const Node plan =
      servefit(
          "plan --model Qwen3-32B --device h100_sxm h200_sxm --gpus 16 --isl 4000 --osl 500 --tpot 30 --json")
          .json();
  EXPECT_EQ(read_text(scratch.path() / "out", mebibytes(1)),
            fmt::format("{}: {:.9g} requests/s\n", plan.at("best").at("mode").text(),
                        plan.at("best").at("requests_per_s").number()));
  std::set<std::string> headers;
  for (const auto& entry : fs::recursive_directory_iterator(scratch.path() / "prefix" / "include")) {
    if (entry.is_regular_file()) headers.insert(entry.path().filename());
  }
  EXPECT_EQ(headers, std::set<std::string>{"servefit.h"});
}

}  // namespace
}  // namespace servefit::test
