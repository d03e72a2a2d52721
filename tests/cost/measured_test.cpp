#include <thread>

#include "cost/pricer.h"
#include "support/toy_tables.h"

namespace servefit::test {
namespace {

TEST(MeasuredPrices, FallBackToTheNextBasisUnlessStrict) {
  const ToyTables toy;
  toy.add_gemm_grid("vllm/1", toy_gemm_ms);
  const auto pricer = make_pricer(toy.device, {.tables = toy.root()});
  EXPECT_EQ(pricer->price(Gemm{}).basis, Basis::measured);
  EXPECT_EQ(pricer->price(Attention{}).basis, Basis::roofline);
  const auto strict = make_pricer(toy.device, {.tables = toy.root(), .strict = true});
  EXPECT_GT(strict->price(Copy{Bytes{1e6}}).time.value, 1e-5);
  EXPECT_TRUE(contains(error_of([&] {
                         strict->price(Gemm{1, 64, 64, {Dtype::fp8, Dtype::fp8}});
                       }),
                       "no gemm fp8 rows"));
  EXPECT_TRUE(contains(error_of([&] { make_pricer(toy.device, {.strict = true}); }), "--tables"));
}

// Gathering 1 GB over 4 GPUs sends 3/4 of it and over 8 sends 7/8. Over 16, a further 1/16 crosses the
// network at a tenth of the rate: 1.5 GB in the terms of the inner links, if both tiers reach the same share
// of peak.
TEST(MeasuredPrices, CollectivesScalePastTheMeasuredGroup) {
  ToyTables toy;
  for (LinkTier& tier : toy.device.links) tier.efficiency = 0.8;
  toy.add("nccl/2", "nccl_perf.txt",
          "op_name,nccl_dtype,num_gpus,message_size,latency\nall_gather,half,4,500000000,9\n");
  const auto pricer = make_pricer(toy.device, {.tables = toy.root(), .strict = true});
  const auto gather = [&](int gpus) {
    return to_ms(pricer->price(Collective{CollectiveKind::all_gather, Bytes{1e9}, gpus}).time);
  };
  EXPECT_DOUBLE_EQ(gather(4), 9);
  EXPECT_NEAR(gather(8), 9 * (7.0 / 8) / 0.75, 0.02);
  EXPECT_NEAR(gather(16), 9 * 1.5 / 0.75, 0.05);
}

TEST(MeasuredPrices, ManyThreadsMayStartAtOnce) {
  const ToyTables toy;
  toy.add_gemm_grid("vllm/1", toy_gemm_ms);
  const auto pricer = make_pricer(toy.device, {.tables = toy.root()});
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&] {
      for (int m = 1; m < 2000; ++m)
        ASSERT_NEAR(to_ms(pricer->price(Gemm{1.0 * m, 512, 512}).time), toy_gemm_ms(m, 512, 512), 1e-12);
    });
  }
}

TEST(TablesCommand, FitsCurvesThatAQueryCanUse) {
  const ToyTables toy;
  toy.add_gemm_grid("vllm/1", toy_gemm_ms);
  const std::string curves = toy.root() + "/toy.curves";
  ASSERT_EQ(servefit(fmt::format("tables fit --tables {} --out {}", toy.root(), curves)).status, 0);
  const std::string query = "tables query gemm --m 64 --n 1024 --k 4096 --json --device " + toy.system;
  const Node measured = servefit(query + " --tables " + toy.root()).json();
  const Node fitted = servefit(query + " --curves " + curves).json();
  EXPECT_EQ(measured.at("basis").text(), "measured");
  EXPECT_DOUBLE_EQ(measured.at("latency_ms").number(), toy_gemm_ms(64, 1024, 4096));
  EXPECT_EQ(fitted.at("basis").text(), "fitted");
  EXPECT_NEAR(fitted.at("latency_ms").number() / toy_gemm_ms(64, 1024, 4096), 1, 0.03);
  EXPECT_TRUE(contains(servefit("tables list " + toy.root()).out, "vllm 1 (default): gemm"));
  EXPECT_EQ(servefit("tables check --json --tables " + toy.root()).json().at("rows").number(), 8 * 4 * 4);
}

TEST(TablesCommand, QueriesEveryKind) {
  for (const char* query :
       {"moe --tokens 64 --hidden 7168 --width 2048 --experts 256 --top-k 8 --ep 8 --dtype fp8_block",
        "attention --heads 32 --kv-heads 8 --length 4096 --phase prefill --queries 512",
        "mla --heads 16 --length 4096", "sparse-mla --heads 16 --length 9000",
        "indexer --heads 64 --length 9000", "encoder --heads 16 --length 999",
        "mla-module --heads 16 --length 4096 --dtype fp8_block", "sparse-module --heads 16 --length 4096",
        "delta-net --heads 32 --tokens 8", "mamba2 --heads 64 --head-dim 64 --tokens 8",
        "elementwise --bytes 1e6", "all-reduce --gpus 8 --bytes 1e6", "all-to-all --gpus 24 --bytes 1e6",
        "copy --bytes 1e6", "exchange --tokens 64 --hidden 7168 --experts 256 --top-k 8 --gpus 32"}) {
    const Node result = servefit(fmt::format("tables query {} --device h200_sxm --json", query)).json();
    EXPECT_GT(result.at("latency_ms").number(), result.at("roofline_ms").number()) << query;
  }
}

TEST(TablesCommand, RefusesFlagsThatAreMissingOrIdle) {
  const auto refusal = [](const std::string& arguments) {
    const Ran ran = servefit("tables " + arguments);
    EXPECT_EQ(ran.status, 2);
    return ran.err;
  };
  EXPECT_TRUE(contains(refusal("query gemm --device h200 --m 1 --n 1"), "--k is required"));
  EXPECT_TRUE(
      contains(refusal("query gemm --device h200 --m 1 --n 1 --k 1 --heads 2"), "--heads does not apply"));
  EXPECT_TRUE(contains(refusal("query gemm --device h200 --m 0 --n 1 --k 1"), "--m"));
  EXPECT_TRUE(contains(refusal("check"), "tables fetch"));
}

}  // namespace
}  // namespace servefit::test
