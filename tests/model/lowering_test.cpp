#include <algorithm>
#include <random>

#include "base/error.h"
#include "model/builtin_models.h"
#include "model/small_models.h"

namespace servefit::test {
namespace {

double calls(const Lowered& lowered, Driver driver, const Shape& shape) {
  double count = 0;
  for (const Op& op : lowered.ops) count += op.driver == driver && op.shape == shape ? op.count : 0;
  return count;
}

double calls(const Lowered& lowered, Part part) {
  double count = 0;
  for (const Op& op : lowered.ops) count += op.part == part ? op.count : 0;
  return count;
}

double cache_per_token(const Lowered& lowered) {
  double bytes = 0;
  for (const Stage& stage : lowered.stages) {
    for (const CacheShare& share : stage.cache) bytes += share.per_entry.value;
  }
  return bytes;
}

/// Multiply-adds on one GPU for one decoded token of each attention rank.
double decode_products(const Lowered& lowered, const Layout& layout) {
  double sum = 0;
  for (const Op& op : lowered.ops) {
    if (op.driver == Driver::prefill_tokens) continue;
    if (const auto* gemm = std::get_if<Gemm>(&op.shape))
      sum += op.count * gemm->m * gemm->n * gemm->k * gemm->groups;
    if (const auto* moe = std::get_if<Experts>(&op.shape)) {
      sum += op.count * layout.dp * moe->top_k * (moe->gated ? 3 : 2) * moe->hidden * moe->width /
             (moe->tp * moe->ep);
    }
  }
  return sum;
}

constexpr Precision kBlockFp8{Dtype::fp8, Dtype::fp8, Scaling::block};

TEST(Lowering, ADenseLayerIsFourProductsAndTwoSums) {
  const Lowered lowered = lower(named("Llama-3.1-70B"), {.tp = 4});
  EXPECT_EQ(calls(lowered, Driver::tokens, Gemm{1, (16 + 2 * 2) * 128, 8192}), 80);
  EXPECT_EQ(calls(lowered, Driver::tokens, Gemm{1, 8192, 16 * 128}), 80);
  EXPECT_EQ(calls(lowered, Driver::tokens, Gemm{1, 2 * 7168, 8192}), 80);
  EXPECT_EQ(calls(lowered, Driver::tokens, Gemm{1, 8192, 7168}), 80);
  EXPECT_EQ(calls(lowered, Driver::samples, Gemm{1, 128256 / 4, 8192}), 1);
  EXPECT_EQ(calls(lowered, Driver::tokens, Collective{CollectiveKind::all_reduce, Bytes{16384}, 4}), 161);
  ASSERT_EQ(lowered.attention.size(), 1U);
  EXPECT_EQ(lowered.attention[0].decode.heads, 16);
  EXPECT_EQ(lowered.attention[0].decode.kv_heads, 2);
  EXPECT_EQ(calls(lower(named("Llama-3.1-70B"), {}), Part::all_reduce), 0);
}

TEST(Lowering, TheCacheIsReplicatedBeyondTheKvHeadsAndUnderLatentAttention) {
  EXPECT_EQ(cache_per_token(lower(named("DeepSeek-V3"), {.tp = 8})), 70'272);
  EXPECT_EQ(cache_per_token(lower(named("Qwen3-235B-A22B"), {.tp = 2})), 96'256);
  EXPECT_EQ(cache_per_token(lower(named("Qwen3-235B-A22B"), {.tp = 4})), 48'128);
  EXPECT_EQ(cache_per_token(lower(named("Qwen3-235B-A22B"), {.tp = 8})), 48'128);
}

TEST(Lowering, LatentAttentionExpandsInPrefillAndAbsorbsInDecode) {
  const Lowered lowered = lower(named("DeepSeek-V3"), {.tp = 8});
  EXPECT_EQ(calls(lowered, Driver::tokens, Gemm{1, 2112, 7168, kBlockFp8}), 61);
  EXPECT_EQ(calls(lowered, Driver::prefill_tokens, Gemm{1, 32768 / 8, 512, kBlockFp8}), 61);
  EXPECT_EQ(calls(lowered, Driver::decode_tokens, Gemm{1, 512, 128, {}, 16}), 61);
  EXPECT_EQ(calls(lowered, Driver::decode_tokens, Gemm{1, 128, 512, {}, 16}), 61);
  EXPECT_EQ(lowered.attention.at(0).prefill.key_dim, 192);
  EXPECT_EQ(lowered.attention.at(0).decode.key_dim, 576);
  EXPECT_EQ(calls(lowered, Part::experts), 58);
  EXPECT_EQ(calls(lowered, Part::all_reduce), 2 * 61 + 1);
  EXPECT_EQ(calls(lowered, Part::exchange), 0);
}

TEST(Lowering, AttentionRanksExchangeTokensWithTheExperts) {
  const Model model = named("DeepSeek-V3");
  const Layout layout{.tp = 2, .dp = 8, .ep = 16};
  const Lowered gathered = lower(model, layout);
  for (const CollectiveKind kind : {CollectiveKind::all_gather, CollectiveKind::reduce_scatter}) {
    EXPECT_EQ(calls(gathered, Driver::group_tokens, Collective{kind, Bytes{14336}, 8, 2}), 58);
  }
  const Lowered routed = lower(model, layout, Exchange::all_to_all);
  EXPECT_EQ(calls(routed, Driver::tokens, ExpertExchange{0.5, 7168, 256, 8, 16, Dtype::fp8}), 58);
  EXPECT_EQ(calls(routed, Part::exchange), 58);
  EXPECT_EQ(calls(lower(model, {.dp = 8, .ep = 4}, Exchange::all_to_all), Part::exchange), 2 * 58);
}

TEST(Lowering, AttentionRanksEachHoldAllButTheExperts) {
  const Lowered lowered = lower(named("nvidia/Kimi-K2.5-NVFP4"), {.dp = 4, .ep = 4});
  EXPECT_NEAR(to_gib(lowered.stages[0].weights), 151, 1);
  EXPECT_NEAR(to_gib(Bytes{cache_per_token(lowered) * 96 * (8192 + 1024)}), 29, 0.1);
}

TEST(Lowering, ContextRanksShareTokensAndCacheButNotWeights) {
  const Model model = named("Llama-3.1-8B");
  const Lowered shared = lower(model, {.tp = 2, .cp = 4});
  EXPECT_EQ(cache_per_token(shared), 131'072 / 8);
  EXPECT_EQ(shared.stages[0].weights, lower(model, {.tp = 2}).stages[0].weights);
  EXPECT_EQ(calls(shared, Driver::tokens, Gemm{0.25, 4096, 7168}), 32);
  EXPECT_EQ(calls(shared, Driver::prefill_tokens, Collective{CollectiveKind::all_gather, Bytes{2048}, 4, 2}),
            32);
}

TEST(Lowering, TheEndStagesHoldTheEmbeddingAndTheHead) {
  const Lowered lowered = lower(small_model(R"("tie_word_embeddings": true)"), {.pp = 5});
  const double layer = 2 * (256 * 384 + 256 * 256 + 3 * 256 * 512 + 2 * 256);
  const std::vector<double> expected = {2 * layer + 512'000, 2 * layer, 3 * layer, 3 * layer,
                                        2 * layer + 512'512};
  for (int stage = 0; stage < 5; ++stage) EXPECT_EQ(lowered.stages[stage].weights.value, expected[stage]);
}

TEST(Lowering, EveryModelMultipliesByItsActiveParameters) {
  for (const BuiltinModel& known : builtin_models()) {
    const Model model = named(known.name);
    const double looked_up = (model.tied_head ? 0 : model.vocabulary * model.hidden) +
                             (model.learned_positions ? model.max_length * model.hidden : 0);
    const double expected = size_of(model).active_parameters - looked_up;
    EXPECT_NEAR(decode_products(lower(model, {}), {}) / expected, 1, 0.002) << known.name;
  }
}

TEST(Lowering, NoLayoutLosesLayersWeightsCacheOrWork) {
  std::mt19937 random(7);
  const auto pick = [&](std::initializer_list<int> sizes) {
    return std::data(sizes)[random() % sizes.size()];
  };
  int valid = 0;
  for (const BuiltinModel& known : builtin_models()) {
    const Model model = named(known.name);
    const Lowered whole = lower(model, {});
    for (int trial = 0; trial < 30; ++trial) {
      const Layout layout{pick({1, 2, 3, 4, 8}), pick({1, 2, 3, 7}), pick({1, 1, 2, 4}), pick({1, 1, 2}),
                          pick({1, 1, 2, 8})};
      if (layout_fault(model, layout)) continue;
      SCOPED_TRACE(known.name + " " + describe(layout));
      const Lowered part = lower(model, layout);
      Stage sum;
      for (const Stage& stage : part.stages) {
        sum.layers += stage.layers;
        sum.weights += stage.weights;
      }
      EXPECT_EQ(sum.layers, std::ssize(model.layers));
      EXPECT_GE(sum.weights * layout.stage_gpus() / whole.stages[0].weights, 1 - 1e-9);
      EXPECT_GE(cache_per_token(part) * layout.tp * layout.cp, cache_per_token(whole));
      const double work = decode_products(part, layout) * layout.tp * layout.cp / decode_products(whole, {});
      EXPECT_GE(work, 1 - 1e-9);
      EXPECT_LE(work, layout.tp + 1e-9);
      ++valid;
    }
  }
  EXPECT_GT(valid, 500);
}

TEST(LayoutFault, NamesTheCauseAndWhatToTry) {
  const auto fault = [](const char* name, Layout layout) {
    return layout_fault(named(name), layout).value_or("none");
  };
  EXPECT_EQ(fault("Qwen3-32B", {.tp = 3}), "tp 3 does not divide the model's 64 attention heads; try 2 or 4");
  EXPECT_TRUE(contains(fault("phi-4", {.tp = 4}), "10 KV heads; try 2 or 5"));
  EXPECT_TRUE(contains(fault("Qwen3-32B", {.tp = 128}), "try 64"));
  EXPECT_TRUE(contains(fault("Qwen3-32B", {.tp = 2, .ep = 2}), "dense"));
  EXPECT_TRUE(contains(fault("Qwen3-32B", {.pp = 65}), "64 layers"));
  EXPECT_TRUE(contains(fault("Qwen3-32B", {.tp = 0}), "at least 1"));
  EXPECT_TRUE(contains(fault("DeepSeek-V3", {.tp = 4, .ep = 8}), "the 4 GPUs"));
  EXPECT_TRUE(contains(fault("DeepSeek-V3", {.dp = 6, .ep = 6}), "256 experts"));
  EXPECT_TRUE(contains(fault("Qwen3-235B-A22B-FP8", {.tp = 8}), "blocks of 128; raise ep"));
  EXPECT_TRUE(contains(fault("Nemotron-3-Nano", {.cp = 2}), "recurrent"));
  EXPECT_EQ(fault("Qwen3-235B-A22B-FP8", {.tp = 8, .ep = 2}), "none");
  EXPECT_EQ(fault("Qwen3-32B", {.tp = 16, .pp = 3, .dp = 3}), "none");
  EXPECT_EQ(fault("gpt-oss-120b", {.tp = 8}), "none");
}

TEST(LayoutFault, PaddingAllowsRedundantExpertsAndStoresThem) {
  const Model model = named("DeepSeek-V3");
  EXPECT_FALSE(layout_fault(model, {.dp = 48, .ep = 48}, Padding::allow));
  const Bytes six_less_four = lower(model, {.dp = 48, .ep = 48}).stages[0].weights -
                              lower(model, {.dp = 64, .ep = 64}).stages[0].weights;
  EXPECT_NEAR(six_less_four.value / (2.0 * 58 * 3 * 7168 * 2048), 1, 0.001);
}

TEST(DraftModel, RunsTheHeadWithoutStoringIt) {
  const Model draft = draft_model(small_model());
  const Lowered lowered = lower(draft, {.pp = 2});
  EXPECT_EQ(calls(lowered, Driver::samples, Gemm{1, 1000, 256}), 1);
  EXPECT_EQ(lowered.stages[0].weights.value, 0);
  EXPECT_EQ(lowered.stages[1].weights.value,
            2 * (256 * 384 + 256 * 256 + 3 * 256 * 512 + 256 * 512 + 5 * 256));
  EXPECT_EQ(calls(lower(draft_model(named("DeepSeek-V3")), {}), Part::experts), 1);
  EXPECT_FALSE(layout_fault(draft_model(named("gpt-oss-120b")), {.tp = 4, .pp = 2, .ep = 4}));
}

TEST(Images, BecomeAsManyTokensAsEachProcessorMakes) {
  EXPECT_EQ(lower_image(named("Qwen3-VL-8B-Instruct"), {}, 1024, 768).prompt_tokens, 32 * 24);
  EXPECT_EQ(lower_image(named("gemma-3-27b-it"), {}, 4000, 100).prompt_tokens, 256);
  EXPECT_EQ(lower_image(named("gemma-4-26B-A4B"), {}, 640, 480).prompt_tokens, 280);
  EXPECT_EQ(lower_image(named("Llama-4-Scout-17B-16E-Instruct"), {}, 672, 672).prompt_tokens, 5 * 144);
  EXPECT_THROW(lower_image(small_model(), {}, 64, 64), InputError);
}

TEST(Images, PassEveryPatchThroughTheTower) {
  const Lowered tower{lower_image(named("gemma-3-27b-it"), {.tp = 2}, 896, 896).ops};
  EXPECT_EQ(calls(tower, Driver::prefill_tokens, Gemm{64 * 64, 3 * 1152 / 2, 1152}), 27);
  EXPECT_NEAR(size_of(named("gemma-3-27b-it")).vision_weights.value / 2, 417e6, 5e6);  // the published size
}

}  // namespace
}  // namespace servefit::test
