// Sizes are those in the config.json of DeepSeek-V3, DeepSeek-V3.2 and GLM-5.
#include "tables/block.h"

namespace servefit {
namespace {

constexpr std::int64_t kLatent = 512;
constexpr std::int64_t kRotary = 64;
constexpr int kIndexDim = 128;

struct BlockSizes {
  std::int64_t hidden = 7168;
  std::int64_t query_rank = 1536;
  std::int64_t key = 128;  // without the rotary part
  std::int64_t value = 128;
  int index_heads = 64;
};

BlockSizes sizes_of(BlockDesign design) {
  return design == BlockDesign::glm_5 ? BlockSizes{6144, 2048, 192, 256, 32} : BlockSizes{};
}

}  // namespace

Attention latent_attention(bool sparse, Phase phase, int heads, Dtype cache) {
  const bool absorbed = sparse || phase == Phase::decode;
  return {.kind = sparse ? AttentionKind::sparse_mla : AttentionKind::mla,
          .phase = phase,
          .heads = heads,
          .kv_heads = absorbed ? 1 : heads,
          .key_dim = absorbed ? 576 : 192,
          .value_dim = absorbed ? 512 : 128,
          .cache = cache,
          .compute = cache,
          .window = sparse ? kSparseKeys : 0};
}

KernelVariant variant_of(const AttentionBlock& block) {
  const bool sparse = block.design >= BlockDesign::deepseek_v32;
  const auto family = sparse ? KernelFamily::sparse_block_prefill : KernelFamily::mla_block_prefill;
  return {in_phase(family, block.kernel.phase), block.kernel.cache, block.projections.weights,
          static_cast<std::uint8_t>(block.design)};
}

AttentionBlock block_of(const KernelVariant& variant, const Attention& kernel) {
  return {
      static_cast<BlockDesign>(variant.flavour), {variant.compute, variant.compute, Scaling::block}, kernel};
}

std::vector<Shape> parts_around(const AttentionBlock& block) {
  const BlockSizes size = sizes_of(block.design);
  const Attention& kernel = block.kernel;
  const double tokens = kernel.sequences * kernel.queries;
  const bool sparse = kernel.kind == AttentionKind::sparse_mla;
  const std::int64_t narrow = size.query_rank + kLatent + kRotary;
  const auto pass = [&](std::int64_t width) {
    return Elementwise{Bytes{tokens * 4 * static_cast<double>(width)}};
  };
  std::vector<Shape> parts = {
      pass(size.query_rank),
      pass(kLatent),
      pass((kernel.heads + 1) * kRotary),
      pass(kLatent + kRotary),
      Gemm{tokens, kernel.heads * (size.key + kRotary), size.query_rank, block.projections},
      Gemm{tokens, size.hidden, kernel.heads * size.value, block.projections}};
  if (block.design != BlockDesign::wide_ep)
    parts.emplace_back(Gemm{tokens, narrow, size.hidden, block.projections});
  if (sparse || kernel.phase == Phase::decode) {
    parts.emplace_back(Gemm{tokens, kLatent, size.key, {}, kernel.heads});
    parts.emplace_back(Gemm{tokens, size.value, kLatent, {}, kernel.heads});
  } else {
    parts.emplace_back(Gemm{tokens, kernel.heads * (size.key + size.value), kLatent, block.projections});
    parts.emplace_back(pass(kernel.heads * (size.key + kRotary)));
  }
  if (sparse) {
    parts.emplace_back(pass(kIndexDim));
    parts.emplace_back(pass(std::int64_t{size.index_heads + 1} * kIndexDim));
    parts.emplace_back(
        Gemm{tokens, std::int64_t{size.index_heads} * kIndexDim, size.query_rank, block.projections});
    parts.emplace_back(Gemm{tokens, kIndexDim + size.index_heads, size.hidden});
  }
  return parts;
}

Attention indexer_of(const AttentionBlock& block) {
  Attention indexer = block.kernel;
  indexer.kind = AttentionKind::indexer;
  indexer.heads = sizes_of(block.design).index_heads;
  indexer.key_dim = kIndexDim;
  indexer.value_dim = 0;
  indexer.cache = indexer.compute = Dtype::fp8;
  indexer.window = 0;
  return indexer;
}

}  // namespace servefit
