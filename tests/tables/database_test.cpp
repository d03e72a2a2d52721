#include "tables/database.h"

#include "support/toy_tables.h"
#include "tables/block.h"
#include "tables/check.h"

namespace servefit::test {
namespace {

/// In milliseconds; -1 if the tables lack the shape.
double table_ms(const ToyTables& toy, const Shape& shape, const DatabaseOptions& options = {"vllm"}) {
  const KernelDatabase database(toy.root(), toy.device, options);
  const KernelTable* table = database.table(options.engine, variant_of(toy.device, shape));
  return table == nullptr ? -1 : to_ms(table->time_of(toy.device, shape).value_or(milliseconds(-1)));
}

TEST(TableVersions, CompareByNumber) {
  const std::array rising = {"0.1.dev19262", "0.5.6",     "0.5.6.post2", "0.5.9",  "0.5.10",
                             "1.3.0rc9",     "1.3.0rc10", "1.3.0",       "1.3.0.1"};
  for (std::size_t i = 0; i < rising.size(); ++i) {
    for (std::size_t j = 0; j < rising.size(); ++j)
      EXPECT_EQ(older_version(rising[i], rising[j]), i < j) << rising[i] << " " << rising[j];
  }
}

TEST(TableVersions, TheNewestCompleteOneIsTheDefaultAndOlderOnesFillIn) {
  const ToyTables toy;
  toy.add_gemm("vllm/0.9", "bfloat16,1,64,64,0.009\nbfloat16,2,64,64,0.019\n");
  toy.add_gemm("gemm/vllm/0.10", "bfloat16,1,64,64,0.010\n");
  toy.add_gemm("gemm/vllm/0.11", "bfloat16,1,64,64,0.011\n");
  toy.add("gemm/vllm/0.11", "collection_meta.yaml", "tables: {gemm_perf: {status: partial}}\n");
  toy.add_gemm("vllm/0.12", "bfloat16,1,64,64,0.012\n");
  toy.add("vllm/0.12", "INCOMPLETE.txt", "");
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{1, 64, 64}), 0.010);
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{2, 64, 64}), 0.019);
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{1, 64, 64}, {"vllm", "0.9"}), 0.009);
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{1, 64, 64}, {"vllm", "0.11"}), 0.011);
  EXPECT_TRUE(contains(error_of([&] { table_ms(toy, Gemm{}, {"vllm", "0.12"}); }), "0.10"));
}

TEST(TableVersions, AReuseFileComesBeforeOlderVersions) {
  const ToyTables toy;
  toy.add_gemm("gemm/vllm/1", "bfloat16,1,64,64,0.01\n");
  toy.add_gemm("gemm/vllm/2", "bfloat16,1,64,64,0.02\n");
  toy.add("gemm/vllm/3", "reuse.yaml", "reuse:\n- {table: gemm_perf, from_version: 1}\n");
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{1, 64, 64}), 0.02);
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{1, 64, 64}, {"vllm", "3"}), 0.01);
}

TEST(TableFiles, FaultsNameTheFileAndTheFix) {
  const ToyTables toy;
  const auto fault = [&](const std::string& text) {
    toy.add("vllm/1", "gemm_perf.txt", text);
    return error_of([&] { table_ms(toy, Gemm{}); });
  };
  EXPECT_TRUE(
      contains(fault("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"), "git lfs pull"));
  EXPECT_TRUE(contains(fault("gemm_dtype,m,n,latency\nfp8,1,1,1\n"),
                       "gemm_perf.txt: no column of numbers named \"k\""));
  EXPECT_TRUE(contains(fault("gemm_dtype,m,n,k,latency\nfp8,1,1,1,fast\n"), "gemm_perf.txt:2"));
  EXPECT_TRUE(
      contains(error_of([&] { KernelDatabase(toy.scratch.path() / "data", toy.device); }), "tables fetch"));
}

TEST(TableFiles, OnlyTheNeededOnesAreRead) {
  const ToyTables toy;
  toy.add_gemm("vllm/1", "bfloat16,1,64,64,0.01\n");
  toy.add("vllm/1", "moe_perf.parquet", "broken");
  toy.add("sglang/1", "gemm_perf.parquet", "broken");
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{1, 64, 64}), 0.01);
}

TEST(TableQuery, IsExactAtRowsLinearBetweenAndKeepsTheEdgesEfficiency) {
  const ToyTables toy;
  toy.add_gemm_grid("vllm/1", toy_gemm_ms);
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{64, 1024, 4096}), toy_gemm_ms(64, 1024, 4096));
  EXPECT_NEAR(table_ms(toy, Gemm{100, 3000, 5000}), toy_gemm_ms(100, 3000, 5000),
              1e-12);  // it is multilinear
  EXPECT_NEAR(table_ms(toy, Gemm{65536, 4096, 4096}) / toy_gemm_ms(16384, 4096, 4096), 4, 0.01);
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{0.2, 256, 256}), toy_gemm_ms(1, 256, 256));
}

TEST(TableQuery, TheFirstDuplicateWinsAndNoRowBeatsPhysics) {
  const ToyTables toy;
  toy.add_gemm(
      "vllm/1",
      "bfloat16,1,64,64,0.02\nbfloat16,1,64,64,0.01\nbfloat16,10000,10000,10000,1\nfp8,1,64,64,-1\n");
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{1, 64, 64}), 0.02);
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{10000, 10000, 10000}), 20);  // 2e12 FLOP at 1e14 FLOP/s
  EXPECT_EQ(table_ms(toy, Gemm{1, 64, 64, {Dtype::fp8, Dtype::fp8}}), -1);
}

TEST(TableQuery, AFixedScaleSavesTheSearchForOne) {
  const ToyTables toy;
  toy.add_gemm("vllm/1", "fp8,8,64,128,0.02\n");
  toy.add("vllm/1", "computescale_perf.txt", "m,k,latency\n8,128,0.005\n");
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{8, 64, 128, {Dtype::fp8, Dtype::fp8, Scaling::fixed}}), 0.015);
}

TEST(TableQuery, AttentionCountsStepsAndCorrectsForACachedPrefix) {
  const ToyTables toy;
  const std::string header =
      "batch_size,isl,step,num_heads,num_key_value_heads,head_dim,kv_cache_dtype,latency\n";
  toy.add("vllm/1", "generation_attention_perf.txt", header + "4,1,1023,32,8,128,bfloat16,0.024\n");
  toy.add("vllm/1", "context_attention_perf.txt",
          header + "1,4096,0,32,8,128,float16,2\n1,8192,0,32,8,128,float16,8\n");
  EXPECT_DOUBLE_EQ(table_ms(toy, Attention{.sequences = 4, .cached = 1023, .heads = 32, .kv_heads = 8}),
                   0.024);
  const auto prefill = [&](double queries, double cached) {
    return table_ms(
        toy,
        Attention{.phase = Phase::prefill, .queries = queries, .cached = cached, .heads = 32, .kv_heads = 8});
  };
  EXPECT_DOUBLE_EQ(prefill(8192, 0), 8);
  EXPECT_NEAR(prefill(4096, 4096), 8 * 0.75, 0.01);
  EXPECT_NEAR(prefill(6144, 0), 2 * 1.5 * 1.5, 0.01);
}

TEST(TableQuery, ExpertsFallBackThroughTheDistributions) {
  const ToyTables toy;
  toy.add("vllm/1", "moe_perf.txt",
          "moe_dtype,num_tokens,hidden_size,inter_size,topk,num_experts,moe_tp_size,moe_ep_size,distribution,"
          "latency\n"
          "bfloat16,8,64,64,2,8,1,1,balanced,0.010\nbfloat16,8,64,64,2,8,1,1,power_law_1.2,0.012\n"
          "bfloat16,8,64,64,2,8,1,2,balanced,0.007\n");
  EXPECT_DOUBLE_EQ(table_ms(toy, Experts{8, 64, 64, 8, 2}), 0.012);
  EXPECT_DOUBLE_EQ(table_ms(toy, Experts{8, 64, 64, 8, 2}, {"vllm", "", "balanced"}), 0.010);
  EXPECT_DOUBLE_EQ(table_ms(toy, Experts{8, 64, 64, 8, 2, 1, 2}), 0.007);
  EXPECT_EQ(table_ms(toy, Experts{8, 64, 128, 8, 2}), -1);
}

TEST(TableQuery, TransfersKeepTheirUnitsAndDropEagerRows) {
  const ToyTables toy;
  toy.add("vllm/1", "custom_allreduce_perf.txt",
          "num_gpus,message_size,backend,latency\n8,1024,vllm_eager,0.04\n8,1024,vllm_graph,0.01\n");
  toy.add("vllm/1", "wideep_deepep_ll_perf.txt",
          "node_num,hidden_size,num_token,num_topk,num_experts,dispatch_avg_t_us,combine_avg_t_us\n1,1024,4,"
          "2,16,20,30\n");
  EXPECT_DOUBLE_EQ(table_ms(toy, Collective{CollectiveKind::all_reduce, Bytes{2048}, 8}), 0.01);
  EXPECT_DOUBLE_EQ(table_ms(toy, ExpertExchange{4, 1024, 16, 2, 8, Dtype::fp8}), 0.05);
}

TEST(TableQuery, ARecurrentLayerIsItsConvolutionAndItsUpdate) {
  const ToyTables toy;
  toy.add("vllm/1", "gdn_perf.txt",
          "kernel_source,phase,batch_size,seq_len,num_k_heads,head_k_dim,num_v_heads,head_v_dim,latency\n"
          "causal_conv1d_update,generation,2,1,2,128,4,128,0.002\nfused_recurrent,generation,2,1,2,128,4,128,"
          "0.005\n");
  EXPECT_DOUBLE_EQ(table_ms(toy, Scan{ScanKind::delta_net, Phase::decode, 2, 4, 2, 128, 128}), 0.007);
}

// The projections cost the same at both lengths, so the kernel must show the whole difference and less in
// all.
TEST(TableQuery, AKernelIsItsModuleLessTheProjections) {
  const ToyTables toy;
  toy.add("vllm/1", "mla_generation_module_perf.txt",
          "batch_size,isl,step,num_heads,kv_cache_dtype,gemm_type,latency\n"
          "1,1,1023,16,bfloat16,bfloat16,0.5\n1,1,8191,16,bfloat16,bfloat16,0.6\n");
  Attention kernel = latent_attention(false, Phase::decode, 16, Dtype::bf16);
  kernel.cached = 1023;
  const double shorter = table_ms(toy, kernel);
  kernel.cached = 8191;
  EXPECT_NEAR(table_ms(toy, kernel) - shorter, 0.1, 1e-9);
  const double weights_ms = 2 * (2112 * 7168 + 16 * 192 * 1536 + 7168 * 16 * 128) / 1e9;
  EXPECT_LT(shorter, 0.5 - weights_ms);
  EXPECT_GT(shorter, 0.3);
}

std::string findings_of(const ToyTables& toy) {
  TableCheck check;
  check_tables(KernelDatabase(toy.root(), toy.device), "", check);
  std::string text;
  for (const TableFinding& finding : check.findings)
    text += fmt::format("{} {};", finding.engine, name_of(finding.kind));
  return text;
}

TEST(TableDistrust, RowsThatTimeTheHostAreReplacedAndReported) {
  const ToyTables toy;
  toy.add_gemm_grid("sglang/1", toy_gemm_ms);
  EXPECT_EQ(findings_of(toy), "");
  toy.add_gemm_grid("vllm/1",
                    [](double m, double n, double k) { return std::max(0.2, 1.1 * toy_gemm_ms(m, n, k)); });
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{16, 1024, 1024}), toy_gemm_ms(16, 1024, 1024));
  EXPECT_DOUBLE_EQ(table_ms(toy, Gemm{4096, 4096, 4096}), 1.1 * toy_gemm_ms(4096, 4096, 4096));
  EXPECT_EQ(findings_of(toy), "vllm host_launch_time;");
}

TEST(TableCheck, FindsHolesImpossibleRowsAndFalls) {
  const ToyTables toy;
  toy.add_gemm("vllm/1",
               "bfloat16,1,64,64,0.010\nbfloat16,2,64,64,0.005\nbfloat16,4,64,64,0.010\n"
               "bfloat16,1,64,128,0.010\nbfloat16,4,64,128,0.010\nbfloat16,1000000,64,128,0.010\nbfloat16,0,"
               "64,64,1\n");
  EXPECT_EQ(findings_of(toy), "vllm impossible;vllm hole;vllm non_monotone;vllm invalid;");
}

TEST(PublishedTables, BothLayoutsHoldTheSameRows) {
  SKIP_WITHOUT_SHARED_DATA();
  const Device device = find_device("a100_sxm");
  const KernelDatabase csv(shared_data() / "kernels/csv", device);
  const KernelDatabase parquet(shared_data() / "kernels/parquet", device);
  for (const Shape& shape : {Shape{Gemm{}}, Shape{Experts{}}, Shape{Attention{}}}) {
    const auto& ours = csv.table("vllm", variant_of(device, shape))->rows();
    const auto& theirs = parquet.table("vllm", variant_of(device, shape))->rows();
    ASSERT_EQ(ours.size(), theirs.size());
    for (std::size_t i = 0; i < ours.size(); ++i) ASSERT_NEAR(ours[i].time / theirs[i].time, 1, 1e-6);
  }
}

// The published row reads 227 us; the other engines take 9 to 19.
TEST(PublishedTables, VllmsBlockScaledGemmIsDistrusted) {
  SKIP_WITHOUT_SHARED_DATA();
  const Device device = find_device("b200_sxm");
  const KernelDatabase database(shared_data() / "kernels/parquet", device);
  const Gemm shape{16, 4096, 4096, {Dtype::fp8, Dtype::fp8, Scaling::block}};
  EXPECT_LT(to_us(*database.table("vllm", variant_of(device, shape))->time_of(device, shape)), 20);
}

}  // namespace
}  // namespace servefit::test
