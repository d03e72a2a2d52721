// What a release wrote or accepted must open in every later one. The files under v1/ never change.
#include "base/process.h"
#include "support/support.h"

namespace servefit::test {
namespace {

TEST(StoredFormats, EveryVersionOneFileOpens) {
  // A copy in a repository, since a gate needs one.
  const Scratch scratch;
  fs::copy(source_folder() / "tests/formats/v1", scratch.path(), fs::copy_options::recursive);
  ASSERT_TRUE(capture_process({{"git", "init", "--quiet"}, {}, scratch.path()}, Seconds{60}).end.ok());
  const std::string small = " --model Qwen3-8B --isl 500 --osl 100 --concurrency 4 --device ";
  // Each command, with @ for the folder, and something of the file that its answer must hold.
  for (auto [command, held] : std::vector<std::pair<std::string, std::string>>{
           {"devices @/collection/old_cpu.yaml", "old_cpu"},
           {"tables list --tables @/collection", "gemm"},
           {"estimate --curves @/fitted.curves" + small + "l40s", "fitted"},
           {"estimate --calibration @/calibration.yaml" + small + "a100_sxm", "the device a100_sxm"},
           {"estimate --deployment @/deployment.json", "\"tp\": 2"},
           {"validate @/runs.csv", "\"measured_tpot_ms\": 8"},
           {"trace @/trace.csv", "\"duration_s\": 1.5"},
           {"plan --config @/scenarios.yaml", "l40s"},
           {"graph run @/graph.json", "\"mean\": 12.5"},
           {"qualify read @/qualify.json", "AMD EPYC"},
           {"gate read @/metrics.json", "decode"},
           {"gate history --config @/gate.yaml --history @/history.sqlite", "speed: time"}}) {
    for (auto at = command.find('@'); at != std::string::npos; at = command.find('@'))
      command.replace(at, 1, scratch.path().string());
    const Ran ran = servefit(command + " --json");
    EXPECT_EQ(ran.status, 0) << command << "\n" << ran.err;
    EXPECT_TRUE(contains(ran.out, held)) << command;
  }
}

}  // namespace
}  // namespace servefit::test
