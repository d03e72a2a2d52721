// Whole attention blocks, which some engines' tables time in place of the attention kernel.
#pragma once

#include <vector>

#include "tables/variant.h"

namespace servefit {

/// The block that a module table timed. `wide_ep` is DeepSeek-V3's without its first projection.
enum class BlockDesign : std::uint8_t { deepseek_v3, wide_ep, deepseek_v32, glm_5 };

/// The keys that a query of sparse attention reads in both sparse designs.
inline constexpr int kSparseKeys = 2048;

struct AttentionBlock {
  BlockDesign design = BlockDesign::deepseek_v3;
  Precision projections;
  Attention kernel;
};

/// Latent attention at DeepSeek-V3's sizes, dense or sparse, for one sequence of one token.
Attention latent_attention(bool sparse, Phase phase, int heads, Dtype cache);

KernelVariant variant_of(const AttentionBlock& block);
AttentionBlock block_of(const KernelVariant& variant, const Attention& kernel);

/// The projections, norms and rotation: everything but the attention kernel and the indexer.
std::vector<Shape> parts_around(const AttentionBlock& block);

/// The indexer of a sparse block.
Attention indexer_of(const AttentionBlock& block);

}  // namespace servefit
