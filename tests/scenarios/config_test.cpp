#include <fmt/core.h>

#include "base/builtin.h"
#include "support/support.h"

namespace servefit::test {
namespace {

const std::string kRates = "prefill-rate: 10\nprefill_gpus: 4\ndecode_rate: 20\nDecode-GPUs: 8\n";

Ran with_config(const std::string& command, const std::string& text) {
  const Scratch scratch;
  return servefit(command + " --config " + scratch.write("run.yaml", text));
}

std::vector<double> carried(const Ran& ran) {
  std::vector<double> rates;
  const Node json = ran.json();
  for (const Node& scenario : json.at("scenarios").items())
    rates.push_back(scenario.at("result").at("requests_per_s").number());
  return rates;
}

TEST(Config, SuppliesRequiredFlagsInAnySpellingAndTheCommandLineWins) {
  const std::string file = "schema: 1\njson: true\ngpus: 64\n" + kRates;
  EXPECT_EQ(with_config("split", file).json().at("requests_per_s").number(), 80);
  EXPECT_EQ(with_config("split --gpus 32", file).json().at("requests_per_s").number(), 40);
  EXPECT_TRUE(with_config("split --csv", file).out.starts_with("prefill_workers,"));
  EXPECT_TRUE(contains(with_config("split", kRates).err, "--gpus is required"));
}

TEST(Config, AListOnTheCommandLineReplacesTheFiles) {
  const Node json = with_config("devices l4 --json", "names: [a30, h20]").json();
  ASSERT_EQ(json.at("devices").items().size(), 1U);
  EXPECT_EQ(json.at("devices").items()[0].at("name").text(), "l4");
}

TEST(Config, GivesTheSameAnswerAsFlags) {
  EXPECT_EQ(with_config("plan --json",
                        "model: Qwen3-8B\ndevice: [l40s, h20]\ngpus: 2\nisl: 900\nosl: 90\n"
                        "ttft: 2s\nkv_cache: fp8\nprice: {h20: 1.5}\nexplain: yes\n")
                .out,
            servefit("plan --json --model Qwen3-8B --device l40s h20 --gpus 2 --isl 900 --osl 90 --ttft 2000 "
                     "--kv-cache fp8 --price h20=1.5 --explain")
                .out);
}

TEST(Config, PathsStartAtTheFilesFolder) {
  const Scratch scratch;
  scratch.write("cards/mine.yaml", builtin_file("devices/h100_sxm.yaml").value());
  fs::create_directory(scratch.path() / "Qwen3-8B");  // no model in it, so the name stays a name
  const Ran ran = servefit(
      "estimate --config " +
      scratch.write("run.yaml",
                    "model: Qwen3-8B\ndevice: cards/mine.yaml\nisl: 10\nosl: 10\nhtml: out/page.html\n"));
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_TRUE(fs::exists(scratch.path() / "out/page.html"));
}

TEST(Config, MistakesNameTheLine) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"gpsu: 8", "\"gpus\""},
      {"gpus: many", "many"},
      {"gpus:", "empty"},
      {"gpus: [8, 16]", "matrix"},
      {"prefill_rate: 3", "twice"},
      {"version: 2", "upgrade"},
      {"config: other.yaml", "another"},
      {"matrix: {gpus: [16, many]}", "many"},
      {"scenarios: [{gpus: }]", "empty"},
      {"matrix: {gpus: []}", "empty"},
      {"matrix: {gpsu: [8]}", "\"gpus\""},
      {"scenarios: [{gpus: 16, csv: true}]", "top"},
      {"matrix: {gpus: [16], more: [{gpus: 32}]}", "twice"}};
  for (const auto& [line, part] : cases) {
    const Ran ran = with_config("split", kRates + line + "\n");
    EXPECT_EQ(ran.status, 2) << line;
    EXPECT_EQ(ran.out, "");
    EXPECT_TRUE(contains(ran.err, "run.yaml:5:"));
    EXPECT_TRUE(contains(ran.err, part));
  }
}

TEST(Scenarios, AMatrixCrossesItsAxesAndTheList) {
  const std::string file =
      kRates + "matrix: {gpus: [16, 64]}\nscenarios: [{name: slow, prefill_rate: 1}, {name: usual}]\n";
  // Slow: all but one decode worker's 8 GPUs do prefill, at 1 request/s for 4 GPUs.
  EXPECT_EQ(carried(with_config("split --json", file)), (std::vector<double>{2, 20, 14, 80}));
  EXPECT_EQ(carried(with_config("split --json --gpus 32", file)), (std::vector<double>{6, 40}));
}

TEST(Scenarios, OneThatFailsKeepsItsReasonInEveryForm) {
  const std::string file =
      "device: h100_sxm\ngpus: 1\nisl: 500\nosl: 50\ntpot: 0.01\nscenarios:\n"
      "- {model: Qwen3-9B}\n- {model: Qwen3-8B}\n- {model: Qwen3-8B, tpot: null, name: =A1}\n";
  const Ran ran = with_config("plan --json", file);
  EXPECT_EQ(ran.status, 1);
  const std::vector<Node> all = ran.json().at("scenarios").items();
  EXPECT_EQ(all.at(0).at("status").number(), 2);
  EXPECT_TRUE(contains(all.at(1).at("reason").text(), "TPOT"));
  const Node alone = servefit(all.at(2).at("command").text().substr(8) + " --json").json();
  EXPECT_EQ(to_json_text(all.at(2).at("result")), to_json_text(alone.at("best")));
  for (const char* form : {"plan", "plan --csv", "plan --markdown"})
    EXPECT_TRUE(contains(with_config(form, file).out, "unknown model"));
  EXPECT_TRUE(contains(with_config("plan --csv", file).out, "\n3,'=A1,"));
}

TEST(Scenarios, RefusesTooManyAndSharedOutputFiles) {
  const std::string ten = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]";
  const std::string huge = fmt::format(
      "matrix: {{gpus: {0}, prefill_rate: {0}, prefill_gpus: {0}, decode_rate: {0}, decode_gpus: {0}}}", ten);
  EXPECT_TRUE(contains(with_config("split", huge).err, "more than 10,000 scenarios"));
  EXPECT_TRUE(contains(with_config("simulate", "requests_csv: a.csv\nmatrix: {rate: [1, 2]}").err,
                       "several scenarios would write"));
}

TEST(Scenarios, TheExampleHasAnAnswerForEach) {
  const Ran ran =
      servefit("plan --json --config '" + (source_folder() / "examples/scenarios.yaml").string() + "'");
  EXPECT_EQ(ran.status, 0) << ran.err;
  EXPECT_EQ(carried(ran).size(), 8U);
}

}  // namespace
}  // namespace servefit::test
