// The plan's values in each engine's own terms, what is refused, and the folder.
#include <set>

#include "deploy/fake_cluster.h"

namespace servefit::test {
namespace {

constexpr const char* kSmall = "estimate --model Qwen3-8B --device h100_sxm --isl 1000 --osl 100 ";

TEST(LaunchSettings, ConvertBatchAndTokensForEachEngine) {
  const FakeCluster cluster;
  const std::string flags =
      "estimate --model Qwen3-30B-A3B --device h100_sxm --isl 5000 --osl 100 --dp 4 --pp 2 --ep 4 --batch 24 "
      "--step-tokens 4096 --memory-fraction 0.8 --max-model-len 6000 --engine ";
  ASSERT_EQ(cluster.launch(flags + "vllm").status, 0);
  const Process vllm = cluster.start("./worker.sh");
  EXPECT_EQ(vllm.size("--tensor-parallel-size"), 1);
  EXPECT_EQ(vllm.size("--max-num-seqs"), 24);
  EXPECT_EQ(vllm.size("--max-num-batched-tokens"), 4096);
  EXPECT_EQ(vllm.size("--max-model-len"), 6000);
  EXPECT_EQ(vllm.value("--gpu-memory-utilization"), "0.8");
  EXPECT_TRUE(vllm.has("--enable-expert-parallel"));

  ASSERT_EQ(cluster.launch(flags + "sglang").status, 0);
  const Process sglang = cluster.start("./worker.sh");
  EXPECT_EQ(sglang.size("--tp-size"), 4);
  EXPECT_EQ(sglang.size("--max-running-requests"), 4 * 24);
  EXPECT_EQ(sglang.size("--pp-max-micro-batch-size"), 24 / 2);
  EXPECT_EQ(sglang.size("--chunked-prefill-size"), 4 * 4096);
  EXPECT_EQ(sglang.value("--mem-fraction-static"), "0.8");

  ASSERT_EQ(cluster.launch(flags + "trtllm").status, 0);
  const Process trtllm = cluster.start("./worker.sh");
  const Node config = parse_yaml(trtllm.config, "config");
  EXPECT_EQ(trtllm.size("--tp_size"), 4);
  EXPECT_EQ(trtllm.size("--max_batch_size"), 24 / 2);
  EXPECT_EQ(trtllm.size("--max_num_tokens"), 4096);
  EXPECT_TRUE(config.at("enable_attention_dp").boolean());
  EXPECT_TRUE(config.at("enable_chunked_prefill").boolean());
  EXPECT_EQ(config.at("kv_cache_config").at("free_gpu_memory_fraction").number(), 0.8);
}

TEST(LaunchSettings, MaximumLengthFitsTheSmallerPoolWithRoomToSpare) {
  const FakeCluster cluster;
  const Ran ran = cluster.launch(
      "estimate --model Llama-3.1-70B --device h100_sxm --prefill-tp 2 --decode-tp 8 --isl 1000 --osl 100");
  ASSERT_EQ(ran.status, 0) << ran.err;
  const int length = cluster.start("./decode.sh").size("--max-model-len");
  EXPECT_EQ(cluster.start("./prefill.sh").size("--max-model-len"), length);
  const double per_token = 80 * 2 * 4 * 128 * 2;  // layers, K and V, heads of a GPU, head size, bytes
  const double capacity = ran.json().at("workers").items().at(0).at("kv_capacity_bytes").number();
  EXPECT_LE(length * per_token, 0.9 * capacity);
  EXPECT_GE(length, 1100);
  EXPECT_TRUE(contains(ran.err, "maximum length is lowered"));
}

TEST(LaunchSettings, APlanIsBenchmarkedAsPlannedAndReproducedFromItsFile) {
  const FakeCluster cluster;
  const Ran ran = cluster.launch(
      "plan --model Qwen3-8B --device h100_sxm --engine sglang --gpus 4 --isl 3000 --prefix 1024 --osl 200 "
      "--tpot 20");
  ASSERT_EQ(ran.status, 0) << ran.err;
  const Node best = ran.json().at("best");
  const std::string pool = best.at("mode").text() == "agg" ? "./worker.sh" : "./prefill.sh";
  EXPECT_EQ(cluster.start(pool).size("--context-length"), 3202);
  EXPECT_FALSE(cluster.start(pool).has("--disable-radix-cache"));

  const Process client = cluster.start("./benchmark.sh");
  EXPECT_NEAR(client.size("--max-concurrency"), best.at("concurrency").number(), 0.5);
  EXPECT_EQ(client.size("--random-prefix-len"), 1024);
  EXPECT_EQ(client.size("--random-input-len"), 3000 - 1024);
  EXPECT_EQ(client.size("--random-output-len"), 200);
  const std::string saved = client.value("--result-dir") + "/deployment.json";
  const Node again = servefit("estimate --json --deployment " + shell_word(saved)).json();
  EXPECT_NEAR(again.at("tpot_ms").number() / best.at("tpot_ms").number(), 1, 0.01);
}

TEST(LaunchSettings, NeverLoadAnotherFormatInSilence) {
  const FakeCluster cluster;
  for (const char* flags :
       {"--weights int4", "--weights fp8 --engine trtllm", "--model Qwen3-8B-FP8 --weights bf16",
        "--model Qwen3-32B-FP8-Static-PerTensor"}) {
    EXPECT_TRUE(contains(cluster.launch(std::string(kSmall) + flags).err, "--launch-model")) << flags;
    cluster.run("./worker.sh", 0, 1);
    EXPECT_TRUE(contains(cluster.output(), "planned format"));
    EXPECT_TRUE(cluster.start("MODEL=org/mine ./worker.sh").has("org/mine"));
  }
  cluster.launch(std::string(kSmall) + "--weights int4 --launch-model Qwen/Qwen3-8B-AWQ");
  EXPECT_EQ(cluster.start("./worker.sh").value("serve"), "Qwen/Qwen3-8B-AWQ");
  cluster.launch(std::string(kSmall) + "--weights fp8");
  EXPECT_EQ(cluster.start("./worker.sh").value("serve"), "Qwen/Qwen3-8B");
  EXPECT_TRUE(cluster.start("./worker.sh").has("--quantization"));
}

TEST(LaunchSettings, RefuseWhatTheEngineCannotRun) {
  const FakeCluster cluster;
  for (const auto& [flags, cause] : {std::pair{"--prefill-tp 2", "pool alone"},
                                     {"--draft-tokens 2", "draft model"},
                                     {"--cp 2", "KV heads"},
                                     {"--cp 2 --engine trtllm", "context parallelism"},
                                     {"--prefill-tp 1 --decode-pp 2", "pipelined decode"},
                                     {"--kv-cache int8 --engine sglang", "KV cache in int8"},
                                     {"--engine trtllm --device mi300x", "NVIDIA"},
                                     {"--model Qwen3-30B-A3B --tp 4 --ep 2", "spreads experts"},
                                     {"--launch-model nowhere", "no folder"},
                                     {"--workers 70000", "limit"}}) {
    const Ran ran = cluster.launch(std::string(kSmall) + flags);
    EXPECT_EQ(ran.status, 2) << flags;
    EXPECT_TRUE(contains(ran.err, cause));
    EXPECT_FALSE(fs::exists(cluster.folder()));
  }
  EXPECT_EQ(servefit(std::string(kSmall) + "--launch-model a/b").status, 2);
}

TEST(LaunchSettings, AModelsNameStaysText) {
  const FakeCluster cluster;
  const std::string config = cluster.scratch().write(
      "<img src=x> $(b) 'c/config.json",
      R"({"model_type": "llama", "hidden_size": 1024, "num_hidden_layers": 4, "num_attention_heads": 8,
          "intermediate_size": 4096, "vocab_size": 32000, "max_position_embeddings": 4096})");
  const std::string name = fs::canonical(config).parent_path();
  cluster.tool("b", R"(touch "$FAKE/ran")");
  for (const char* engine : {"vllm", "sglang", "trtllm"}) {
    const Ran ran =
        cluster.launch(fmt::format("{} --engine {} --model {}", kSmall, engine, shell_word(name)));
    ASSERT_EQ(ran.status, 0) << ran.err;
    EXPECT_EQ(std::ranges::count(cluster.start("./serve.sh").words, name), 2);  // loaded and served
    EXPECT_EQ(cluster.start("./benchmark.sh").value("--served-model-name"), name);
    EXPECT_EQ(yaml_documents(cluster.read("kubernetes.yaml")).at(0).at("data").at("worker.sh").text(),
              cluster.read("worker.sh"));
    EXPECT_TRUE(
        contains(cluster.read("dynamo.yaml"), "<img src=x> $$(b) 'c\"\n"));  // Kubernetes reads $$ as $
    EXPECT_TRUE(contains(cluster.read("README.md"), "\n\n    model: " + name));
    EXPECT_EQ(parse_json(cluster.read("deployment.json"), "").at("model").text(), name);
    cluster.run("! command -v shellcheck || shellcheck ./*.sh", 0);
  }
  EXPECT_FALSE(fs::exists(cluster.scratch().path() / "ran"));
}

TEST(LaunchFolder, DropsStaleFilesAndKeepsTheUsers) {
  const FakeCluster cluster;
  ASSERT_EQ(cluster.launch(std::string(kSmall) + "--engine trtllm --prefill-tp 1 --decode-tp 1").status, 0);
  fs::copy(cluster.folder() / "decode.sh", cluster.folder() / "copy.sh");
  write_file(cluster.folder() / "router.sh", "mine");
  ASSERT_EQ(cluster.launch(kSmall).status, 0);
  std::string names;
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(cluster.folder()), {}))
    names += file.filename().string() + " ";
  EXPECT_EQ(names,
            "README.md benchmark.sh copy.sh deployment.json dynamo.yaml kubernetes.yaml router.sh serve.sh "
            "slurm.sh worker.sh ");

  const std::string before = cluster.read("worker.sh");
  const Ran clash = cluster.launch(std::string(kSmall) + "--tp 2 --workers 2");
  EXPECT_EQ(clash.status, 2);
  EXPECT_TRUE(contains(clash.err, "router.sh"));
  const Ran unfit = cluster.launch(std::string(kSmall) + "--model Llama-3.1-405B");
  EXPECT_EQ(unfit.status, 1);
  EXPECT_TRUE(contains(unfit.err, "still holds an earlier launch"));
  EXPECT_EQ(cluster.read("worker.sh"), before);
  EXPECT_EQ(cluster.read("router.sh"), "mine");
}

}  // namespace
}  // namespace servefit::test
