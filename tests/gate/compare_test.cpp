#include <cmath>

#include "base/csv.h"
#include "gate/project.h"
#include "qualify/result_file.h"
#include "support/toy_tables.h"

namespace servefit::test {
namespace {

std::string real_result(const std::string& name) {
  return " '" + (shared_data() / "results" / name).string() + "'";
}

Ran compare_texts(const std::string& baseline, const std::string& candidate, const std::string& flags = "") {
  const Scratch scratch;
  return gate_command(fmt::format("compare --json {} {} {}", scratch.write("old", baseline),
                                  scratch.write("new", candidate), flags));
}

std::string google_benchmark(const std::string& host, double time, int repetitions) {
  std::string entries;
  for (int i = 0; i < repetitions; ++i) {
    entries += fmt::format(
        R"({{"name": "BM", "repetition_index": {}, "real_time": {}, "cpu_time": NaN, "time_unit": "ns"}},)",
        i, time + 0.1 * i);
  }
  return fmt::format(
      R"({{"context": {{"host_name": "{}"}}, "benchmarks": [{} {{"name": "BM_mean", "run_name": "BM",
      "aggregate_name": "mean", "real_time": {}, "cpu_time": 1, "time_unit": "ns"}}]}})",
      host, entries, time);
}

std::string serving_summary(const std::string& ttft, double throughput, int completed = 100) {
  return fmt::format(
      R"({{"num_prompts": 100, "completed": {0}, "request_rate": 2, "total_input_tokens": {0}000,
      "total_output_tokens": {0}00, "mean_ttft_ms": {1}, "output_throughput": {2}}})",
      completed, ttft, throughput);
}

TEST(Compare, FlagsDifferentHostsAndCountsOnlyRepetitions) {
  const Ran ran = compare_texts(google_benchmark("a", 100, 5), google_benchmark("b", 120, 5));
  EXPECT_EQ(ran.status, 1);
  EXPECT_TRUE(contains(ran.err, "different hosts, \"a\" and \"b\""));
  EXPECT_DOUBLE_EQ(ran.json().at("rows").items().at(0).at("p_worse").number(), 1.0 / 252);
  const Ran few = compare_texts(google_benchmark("a", 100, 4), google_benchmark("a", 200, 9));
  EXPECT_EQ(few.status, 0);
  EXPECT_EQ(few.err.find("hosts"), std::string::npos);
  EXPECT_EQ(row_says(few, "BM :: real_time"),
            "inconclusive: 5 values a side are needed, and there are 4 and 9");
}

TEST(Compare, FlagsAndBadInputSetTheExitStatus) {
  const std::string base = google_benchmark("a", 100, 5);
  const std::string slow = google_benchmark("a", 120, 5);
  const std::string serving = serving_summary("50", 900);
  for (const auto& [baseline, candidate, flags, status] :
       std::vector<std::tuple<std::string, std::string, std::string, int>>{
           {base, slow, "--threshold 30", 0},
           {base, slow, "--advisory 'B*'", 0},
           {base, base, "--metric cpu_time", 3},
           {base, base, "--metric real_tiem", 3},
           {base, google_benchmark("a", 100, 0), "", 3},
           {base, serving, "", 3},
           {base, serving, "--removed BM --new '*'", 0},
           {base, base, "--scenario x.yaml", 2},
           {base, base.substr(0, 200), "", 2},
           {base, "{\"hidden_size\": 1}", "", 2},
           {base, "", "", 2},
           {serving, serving, "--strict", 1},
           {serving, serving_summary("50", 900, 98), "", 3},
           {serving, serving_summary("50", 900, 98), "--lost-requests 2", 0},
           {serving_summary("NaN", 900), serving_summary("NaN", 900), "", 3}}) {
    EXPECT_EQ(compare_texts(baseline, candidate, flags).status, status) << candidate << flags;
  }
}

TEST(Compare, RowsThatVanishAreNoticed) {
  const std::string a = R"({"name": "a", "unit": "s", "value": 1})";
  const std::string b = R"({"name": "b", "unit": "s", "value": 1})";
  EXPECT_EQ(compare_texts("[" + a + "]", "[]", "--removed '*'").status, 3);
  EXPECT_TRUE(contains(compare_texts("[" + a + "]", "[" + b + "]", "--removed a --new b").err,
                       "nothing was compared"));
  const Scratch scratch;
  const std::string both = "[" + a + "," + b + "]";
  EXPECT_TRUE(contains(compare_texts(both, both, "--candidate " + scratch.write("short", "[" + a + "]")).err,
                       "the candidate's \"b\" is in only 1 of the 2 files"));
}

TEST(Compare, SummariesPoolAsOneValueEach) {
  const Scratch scratch;
  for (int i = 0; i < 5; ++i) {
    scratch.write(fmt::format("old/{}.json", i), serving_summary(std::to_string(100 + i), 1000 + i));
    scratch.write(fmt::format("new/{}.json", i), serving_summary(std::to_string(80 + i), 800 + i));
  }
  const std::string folder = scratch.path();
  for (const char* form : {"{0}/old {0}/new", "--baseline {0}/old/* --candidate {0}/new/*"}) {
    const Ran ran = gate_command("compare --json " + fmt::format(fmt::runtime(form), folder));
    EXPECT_EQ(row_says(ran, "ttft mean") + row_says(ran, "output_throughput"), "pass: regression: ");
  }
  EXPECT_TRUE(
      contains(gate_command(fmt::format("compare {0}/old {0}/new --baseline {0}/old/1.json", folder)).err,
               "given twice"));
}

TEST(Compare, KernelTablesNameTheSlowKernelAndThePlansLoss) {
  const ToyTables before;
  const ToyTables after;
  before.add_gemm_grid("vllm/1.0", toy_gemm_ms);
  after.add_gemm_grid("vllm/1.0", toy_gemm_ms);
  after.add_gemm_grid("vllm/2.0", [](double m, double n, double k) {
    return toy_gemm_ms(m, n, k) * (toy_gemm_ms(m, n, k) < 0.05 ? 1 : 1.3);
  });
  const std::string scenario = before.scratch.write(
      "plans/s.yaml", "model: Llama-3.1-8B\ndevice: ../toy.yaml\ngpus: 1\nisl: 1000\nosl: 10\n");
  const Ran ran =
      gate_command(fmt::format("compare --json {} {} --scenario {}", before.root(), after.root(), scenario));
  ASSERT_EQ(ran.status, 1) << ran.err;
  const std::vector<Node> rows = ran.json().at("rows").items();
  ASSERT_EQ(rows.size(), 3);
  EXPECT_EQ(rows[0].at("verdict").text(), "pass");
  EXPECT_EQ(rows[2].at("name").text(), "toy vllm gemm bf16 :: calls over 1 ms");
  EXPECT_NEAR(rows[2].at("change_percent").number(), 30, 1e-6);
  const Node plan = ran.json().at("plans").items().at(0);
  // Long products are most of a prompt's time, but not all of it.
  const double loss =
      plan.at("baseline").at("requests_per_s").number() / plan.at("candidate").at("requests_per_s").number();
  EXPECT_TRUE(loss > 1.15 && loss < 1.3) << loss;
  EXPECT_EQ(
      gate_command(fmt::format("compare {0} {0} --engine vllm --baseline-version 1.0", after.root())).status,
      1);
  EXPECT_EQ(gate_command(fmt::format("compare {0}/2.0/gemm_perf.txt {0}/1.0/gemm_perf.txt",
                                     after.root() + "/data/toy/vllm"))
                .status,
            0);
}

TEST(Compare, QualifyRunsPoolAndAFailedOneIsAnError) {
  const Scratch scratch;
  const auto store = [&](const std::string& folder, double products, double mismatches) {
    const qualify::Load load{"fp16", "bf16", "bf16", 1000, 1000, 1000, 1, products, 1, 0, mismatches};
    qualify::RunRecord run{.backend = "cuda", .mode = "parallel", .complete = true};
    run.gpus.push_back({.phases = {{.name = "fp16", .finished = true, .load_seconds = 1, .loads = {load}}},
                        .finished = true});
    scratch.write(folder + "/result.json", to_json_text(qualify::result_json(run, qualify::judge(run))));
  };
  for (int i = 0; i < 5; ++i) {
    store(fmt::format("old/{}", i), 100'000 + i, 0);
    store(fmt::format("new/{}", i), 80'000 + i, 0);
  }
  store("wrong", 100'000, 1);
  const auto compare = [&](const char* a, const char* b) {
    return gate_command(fmt::format("compare --json {0}/{1} {0}/{2}", scratch.path().string(), a, b));
  };
  const Node row = named(compare("old", "new").json().at("rows"), "gpu0.bf16 :: rate");
  EXPECT_EQ(row.at("verdict").text(), "regression");
  EXPECT_NEAR(row.at("change_percent").number(), 25, 0.01);
  EXPECT_EQ(compare("old/0", "new/0").json().at("verdict").text(), "inconclusive");
  EXPECT_EQ(compare("old/0", "wrong").status, 3);
}

TEST(Compare, GraphScalingsMustBeVerifiedAndFusedAlike) {
  const auto scaling = [](bool fused, bool verified, double ns) {
    return fmt::format(
        R"({{"fused": {}, "verified": {}, "samples": [], "depth": [{{"ops": 10, "samples": 9, "ns_per_op": {}}}]}})",
        fused, verified, ns);
  };
  const Node rows = compare_texts(scaling(true, true, 4), scaling(true, true, 5)).json().at("rows");
  EXPECT_NEAR(named(rows, "by depth: 10 ops, 9 samples :: ns_per_op").at("change_percent").number(), 25,
              1e-9);
  EXPECT_EQ(compare_texts(scaling(true, true, 4), scaling(false, true, 4)).status, 3);
  EXPECT_EQ(compare_texts(scaling(true, true, 4), scaling(true, false, 4)).status, 3);
}

TEST(RealResults, GiveTheKnownVerdicts) {
  SKIP_WITHOUT_SHARED_DATA();
  const auto compare = [](const char* a, const char* b) {
    return gate_command("compare --json" + real_result(a) + real_result(b));
  };
  const Node rows = compare("gbench-baseline.json", "gbench-candidate.json").json().at("rows");
  const Node sum = named(rows, "BM_Sum/4096 :: real_time");
  const Node copy = named(rows, "BM_Copy/65536 :: real_time");
  EXPECT_EQ(sum.at("verdict").text() + " " + copy.at("verdict").text(), "regression pass");
  EXPECT_NEAR(sum.at("change_percent").number(), 51.26, 5e-3);
  EXPECT_NEAR(sum.at("p_worse").number(), 5.41e-6, 5e-9);
  EXPECT_NEAR(copy.at("change_percent").number(), -2.66, 5e-3);
  EXPECT_NEAR(copy.at("p_ok").number(), 0.0116, 5e-5);
  for (const auto& [a, b, verdict] :
       {std::tuple{"vllm-serve-run1.json", "vllm-serve-run2.json", "inconclusive"},
        {"vllm-serve-run1.json", "vllm-serve-other-load.json", "error"},
        {"gbench-baseline.json", "gbench-aggregates-only.json", "inconclusive"},
        {"sglang-rates.jsonl", "sglang-rates.jsonl", "inconclusive"},
        {"nvbench-axes.json", "nvbench-axes.json", "inconclusive"},
        {"guidellm.json", "guidellm.json", "inconclusive"},
        {"aiperf.json", "aiperf.csv", "error"},
        {"hyperfine-failed-command.json", "hyperfine-failed-command.json", "error"}}) {
    EXPECT_EQ(compare(a, b).json().at("verdict").text(), verdict) << b;
  }
}

TEST(RealResults, EveryExpectedValueIsRead) {
  SKIP_WITHOUT_SHARED_DATA();
  const std::string text = read_text(shared_data() / "results/expected.csv", mebibytes(1));
  CsvReader csv(text, "expected.csv", {"file", "metric", "unit", "direction", "value"});
  std::map<std::string, Node> files;
  int checked = 0;
  for (; csv.next(); ++checked) {
    const std::string file(csv.text(0));
    if (!files.contains(file))
      files[file] = gate_command("read --json" + real_result(file)).json().at("metrics");
    // The serving formats' rows are named after their load, and the others as the tool names them.
    const std::string_view metric = csv.text(1);
    const bool own_name =
        file.starts_with("sglang") || file.starts_with("aiperf") || file.starts_with("guidellm");
    const std::string_view row = own_name ? "" : metric.substr(0, metric.find(" :: ") + 1);
    EXPECT_TRUE(std::ranges::any_of(files[file].items(),
                                    [&](const Node& entry) {
                                      if (!entry.at("name").text().starts_with(row)) return false;
                                      if (csv.text(4) == "error") return entry.at("status").text() == "error";
                                      return entry.find("value") != nullptr &&
                                             entry.at("unit").text() == csv.text(2) &&
                                             entry.at("direction").text() == csv.text(3) &&
                                             std::abs(entry.at("value").number() - csv.number(4)) <=
                                                 1e-9 * csv.number(4);
                                    }))
        << file << ": " << metric;
  }
  EXPECT_GT(checked, 80);
}

}  // namespace
}  // namespace servefit::test
