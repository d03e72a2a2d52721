// Attention and recurrent layers on one GPU, as the kernels that engines launch.
//
// Heads are divided over tp. A rank keeps ceil(kv_heads / tp) KV heads, so the cache is replicated once tp
// exceeds them. A latent is shared by all heads: every rank computes and caches the whole of it.
// Check: DeepSeek-V3 keeps 61 layers x (512 + 64) x 2 = 70,272 bytes a token at any tp.
#include "model/shard.h"

namespace servefit {
namespace {

using enum WeightRole;

Bytes cached_bytes(const Shard& shard, double elements) {
  return Bytes{elements * bytes_per_element(shard.model.kv_cache)};
}

Attention attention_kernel(const Shard& shard, AttentionKind kind, int heads, int kv_heads, int key_dim,
                           int value_dim) {
  return {.kind = kind,
          .heads = heads,
          .kv_heads = kv_heads,
          .key_dim = key_dim,
          .value_dim = value_dim,
          .cache = shard.model.kv_cache,
          .compute = shard.model.attention};
}

/// Every rank scores with all index heads. `eight_bit` keys are fp8 with one fp32 scale each.
void scan_index(Shard& shard, const TokenIndexer& index, int ratio, bool eight_bit) {
  Attention kernel = attention_kernel(shard, AttentionKind::indexer, index.heads, 1, index.dim, 0);
  if (eight_bit) kernel.cache = kernel.compute = Dtype::fp8;
  shard.pass(2.0 * (index.heads + 1) * index.dim);
  shard.attend({.ratio = ratio}, kernel, kernel, index.dim,
               eight_bit ? Bytes{index.dim + 4.0} : cached_bytes(shard, index.dim));
}

void normalise_qk(Shard& shard, const GroupedAttention& part, double q, double k) {
  using enum GroupedAttention::QkNorm;
  if (part.qk_norm == none) return;
  shard.pass(2 * q);
  shard.pass(2 * k);
  if (part.qk_norm == per_head) shard.store_vectors(2 * part.key_dim);
  if (part.qk_norm == across_heads) {
    shard.store_vectors(q + k);
    shard.all_reduce(4);  // two fp32 sums of squares
  }
}

void lower_part(Shard& /*shard*/, std::monostate /*none*/) {}

void lower_part(Shard& shard, const GroupedAttention& part) {
  const std::int64_t hidden = shard.model.hidden;
  const int heads = shard.split(part.heads);
  const int kv_heads = shard.split(part.kv_heads);
  const std::int64_t q = std::int64_t{heads} * part.key_dim;
  const std::int64_t k = std::int64_t{kv_heads} * part.key_dim;
  const std::int64_t v = std::int64_t{kv_heads} * part.value_dim;
  const std::int64_t result = std::int64_t{heads} * part.value_dim;
  const std::int64_t fused = q + k + (part.key_is_value ? 0 : v) + (part.output_gate ? result : 0);

  shard.linear(attention_in, fused, hidden);
  shard.store_vectors((part.qkv_bias ? fused : 0) + (part.output_bias ? hidden : 0) +
                      (part.sinks ? heads : 0));
  normalise_qk(shard, part, q, k);
  if (part.rotary) shard.pass(2 * (q + k));
  shard.pass(2 * (k + v));  // the cache write
  if (part.indexer) {
    shard.linear(indexer, std::int64_t{part.indexer->heads + 1} * part.indexer->dim, hidden);
    shard.store_vectors(2 * part.indexer->dim);
    scan_index(shard, *part.indexer, 1, false);
  }
  const Attention kernel =
      attention_kernel(shard, AttentionKind::gqa, heads, kv_heads, part.key_dim, part.value_dim);
  shard.attend(part.reach, kernel, kernel, k + v, cached_bytes(shard, k + v));
  if (part.output_gate) shard.pass(3 * result);
  shard.linear(attention_out, hidden, result);
  shard.live(fused + result);
}

/// Prefill expands the latent to every head. Decode instead folds that matrix into the query and the result,
/// at 16 bits. Sparse attention folds it in both phases.
void attend_to_latent(Shard& shard, const LatentAttention& part, int heads) {
  const bool sparse = part.reach.kind == Reach::Kind::top_k;
  const int latent = part.kv_rank + part.rope_dim;
  const std::int64_t expanded = std::int64_t{heads} * (part.nope_dim + part.value_dim);
  if (sparse) {
    shard.store(attention_in, static_cast<double>(expanded) * part.kv_rank);
  } else {
    shard.linear(attention_in, expanded, part.kv_rank, Driver::prefill_tokens);
    shard.pass(2.0 * heads * (part.nope_dim + part.rope_dim), Driver::prefill_tokens);  // assembles K
  }
  for (const auto& [n, k] :
       {std::pair{part.kv_rank, part.nope_dim}, std::pair{part.value_dim, part.kv_rank}}) {
    shard.run_share(Part::projections, sparse ? Driver::tokens : Driver::decode_tokens,
                    Gemm{.n = n, .k = k, .precision = shard.precision(vectors), .groups = heads});
  }
  const Attention absorbed = attention_kernel(shard, sparse ? AttentionKind::sparse_mla : AttentionKind::mla,
                                              heads, 1, latent, part.kv_rank);
  const Attention plain = attention_kernel(shard, AttentionKind::mla, heads, heads,
                                           part.nope_dim + part.rope_dim, part.value_dim);
  shard.attend(part.reach, sparse ? absorbed : plain, absorbed, latent, cached_bytes(shard, latent));
}

void lower_part(Shard& shard, const LatentAttention& part) {
  const std::int64_t hidden = shard.model.hidden;
  const int heads = shard.split(part.heads);
  const int latent = part.kv_rank + part.rope_dim;
  const std::int64_t q = std::int64_t{heads} * (part.nope_dim + part.rope_dim);
  const std::int64_t result = std::int64_t{heads} * part.value_dim;
  const std::int64_t q_input = part.q_rank > 0 ? part.q_rank : hidden;

  shard.linear(attention_in, part.q_rank + latent, hidden);
  shard.store_vectors(part.q_rank + part.kv_rank);
  if (part.q_rank > 0) shard.pass(2 * part.q_rank);
  shard.pass(2 * part.kv_rank);
  shard.linear(attention_in, q, q_input);
  shard.pass(2.0 * (heads + 1) * part.rope_dim);
  shard.pass(2 * latent);  // the cache write
  if (part.indexer) {
    shard.linear(indexer, std::int64_t{part.indexer->heads} * part.indexer->dim, q_input);
    shard.linear(indexer, part.indexer->dim + part.indexer->heads, hidden);
    shard.store_vectors(2 * part.indexer->dim);
    shard.pass(2 * part.indexer->dim);
    scan_index(shard, *part.indexer, 1, true);
  }
  attend_to_latent(shard, part, heads);
  if (part.output_gate) {
    shard.linear(attention_in, result, hidden);
    shard.pass(3 * result);
  }
  shard.linear(attention_out, hidden, result);
  shard.live(2 * (q + result));
}

/// Pools `ratio` tokens into one entry with learned gates. Entries that an indexer picks from overlap their
/// neighbours, which doubles the width. The tokens of an unfinished entry wait in fp32.
void compress_tokens(Shard& shard, int dim, int ratio, bool overlaps) {
  const std::int64_t width = overlaps ? 2 * dim : dim;
  shard.linear(vectors, 2 * width, shard.model.hidden);
  shard.store_vectors(ratio * width + dim);
  shard.pass(4 * width);
  shard.held.state += Bytes{4.0 * 2 * static_cast<double>(width) * ratio * (overlaps ? 2 : 1)};
}

void lower_part(Shard& shard, const CompressedAttention& part) {
  const std::int64_t hidden = shard.model.hidden;
  const int heads = shard.split(part.heads);
  const int groups = shard.split(part.output_groups);
  const std::int64_t q = std::int64_t{heads} * part.dim;

  shard.linear(attention_in, part.q_rank + part.dim, hidden);
  shard.store_vectors(part.q_rank + part.dim + heads);
  shard.pass(2 * (part.q_rank + part.dim));
  shard.linear(attention_in, q, part.q_rank);
  shard.pass(2 * (q + part.dim));  // norm, rotation and cache write
  const Attention kernel = attention_kernel(shard, AttentionKind::sparse_mla, heads, 1, part.dim, part.dim);
  shard.attend({Reach::Kind::window, part.window}, kernel, kernel, part.dim, cached_bytes(shard, part.dim));
  if (part.pooled) {
    compress_tokens(shard, part.dim, part.pooled->ratio, part.indexer.has_value());
    shard.attend(*part.pooled, kernel, kernel, part.dim, cached_bytes(shard, part.dim));
  }
  if (part.pooled && part.indexer) {
    shard.linear(indexer, std::int64_t{part.indexer->heads} * part.indexer->dim, part.q_rank);
    shard.linear(vectors, part.indexer->heads, hidden);
    compress_tokens(shard, part.indexer->dim, part.pooled->ratio, true);
    scan_index(shard, *part.indexer, part.pooled->ratio, true);
  }
  shard.pass(2 * q);  // undoes the rotation
  shard.store(attention_out, static_cast<double>(q) * part.output_rank);
  shard.run_share(Part::projections, Driver::tokens,
                  Gemm{.n = part.output_rank,
                       .k = q / groups,
                       .precision = shard.precision(attention_out),
                       .groups = groups});
  shard.linear(attention_out, hidden, std::int64_t{groups} * part.output_rank);
  shard.live(2 * q);
}

/// The projections around a delta rule. `mixed` is the convolution's width, `inner` the values'.
void project_delta_rule(Shard& shard, const RecurrentMixer& part, std::int64_t mixed, std::int64_t inner) {
  const std::int64_t hidden = shard.model.hidden;
  const int heads = shard.split(part.heads);
  shard.linear(recurrent_in, part.low_rank_gate ? mixed : mixed + inner, hidden);
  shard.linear(vectors, part.channel_decay ? heads : 2 * heads, hidden);
  for (int low_rank = int{part.channel_decay} + int{part.low_rank_gate}; low_rank > 0; --low_rank) {
    shard.linear(vectors, part.key_dim, hidden);
    shard.linear(vectors, inner, part.key_dim);
  }
  shard.store_vectors(heads + (part.channel_decay ? inner : heads) + part.value_dim);
}

void lower_part(Shard& shard, const RecurrentMixer& part) {
  const int heads = shard.split(part.heads);
  const int key_heads = shard.split(part.key_heads);
  const std::int64_t inner = std::int64_t{heads} * part.value_dim;
  const std::int64_t mixed = inner + std::int64_t{2} * key_heads * part.key_dim;

  if (part.kind == ScanKind::mamba2) {
    shard.linear(recurrent_in, mixed + inner + heads, shard.model.hidden);
    shard.store_vectors(mixed + inner + std::int64_t{3} * heads);  // convolution bias, norm, A, D and dt
  } else {
    project_delta_rule(shard, part, mixed, inner);
  }
  shard.store_vectors(mixed * part.conv_kernel);
  for (const Phase phase : {Phase::prefill, Phase::decode}) {
    shard.run(Part::recurrent, phase == Phase::prefill ? Driver::prefill_tokens : Driver::decode_tokens,
              Scan{part.kind, phase, 1, heads, key_heads, part.key_dim, part.value_dim, part.state});
  }
  shard.pass(3 * inner);  // the gated norm
  shard.linear(recurrent_out, shard.model.hidden, inner);
  shard.held.state += Bytes{static_cast<double>(inner) * part.key_dim * bytes_per_element(part.state) +
                            static_cast<double>(mixed) * (part.conv_kernel - 1) * kActivationBytes};
  shard.live(2 * (mixed + inner));
}

}  // namespace

void lower_mixer(Shard& shard, const Mixer& mixer) {
  std::visit([&](const auto& part) { lower_part(shard, part); }, mixer);
  shard.all_reduce(shard.model.hidden);
}

}  // namespace servefit
