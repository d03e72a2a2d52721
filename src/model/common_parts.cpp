#include "model/common_parts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace servefit {
namespace {

bool has_experts_here(const LayerKeys& keys) {
  if (const Node* type = keys.own({"mlp_layer_types"})) return type->text() != "dense";
  const Node* frequency = keys.find({"moe_layer_freq"});
  if (frequency && frequency->is(Node::Kind::list)) {
    const Node* own = keys.own({"moe_layer_freq"});
    return !own || own->integer(0, 1) == 1;
  }
  return keys.index >= keys.count({"first_k_dense_replace"}) &&
         keys.index % keys.size_or({"moe_layer_freq"}, 1) == 0 &&
         (keys.index + 1) % keys.size_or({"decoder_sparse_step"}, 1) == 0 &&
         !keys.lists({"mlp_only_layers"}, keys.index);
}

}  // namespace

void set_kv_heads(GroupedAttention& attention, const Node& kv_heads) {
  attention.kv_heads = static_cast<int>(kv_heads.integer(1, kMaxModelHeads));
  if (attention.heads % attention.kv_heads != 0) {
    kv_heads.fail(
        fmt::format("{} does not divide the {} attention heads", attention.kv_heads, attention.heads));
  }
}

GroupedAttention read_grouped_attention(const LayerKeys& keys) {
  const Node& heads = keys.at({"num_attention_heads", "n_head"});
  GroupedAttention part{.heads = static_cast<int>(heads.integer(1, kMaxModelHeads))};
  part.kv_heads = part.heads;
  if (const Node* kv_heads = keys.find({"num_key_value_heads"})) set_kv_heads(part, *kv_heads);
  part.key_dim = keys.size_or({"head_dim", "attention_head_dim"}, 0, kMaxModelHeads);
  if (part.key_dim == 0) {
    if (keys.hidden % part.heads != 0 || keys.hidden / part.heads > kMaxModelHeads) {
      heads.fail(fmt::format("{} heads do not divide the hidden size of {}; add \"head_dim\"", part.heads,
                             keys.hidden));
    }
    part.key_dim = keys.hidden / part.heads;
  }
  part.value_dim = keys.size_or({"v_head_dim"}, part.key_dim, kMaxModelHeads);
  part.qkv_bias = part.output_bias = keys.flag({"attention_bias"});
  part.output_gate = keys.flag({"attn_output_gate", "attention_output_gate"});
  return part;
}

LatentAttention read_latent_attention(const LayerKeys& keys) {
  return {.heads = keys.size({"num_attention_heads"}, kMaxModelHeads),
          .q_rank = keys.count({"q_lora_rank"}),
          .kv_rank = keys.size({"kv_lora_rank"}, kMaxModelHeads),
          .nope_dim = keys.size({"qk_nope_head_dim"}, kMaxModelHeads),
          .rope_dim = keys.size({"qk_rope_head_dim"}, kMaxModelHeads),
          .value_dim = keys.size({"v_head_dim"}, kMaxModelHeads),
          .output_gate = keys.flag({"mla_use_output_gate"})};
}

TokenIndexer read_indexer(const LayerKeys& keys) {
  return {keys.size({"index_n_heads"}, kMaxModelHeads), keys.size({"index_head_dim"}, kMaxModelHeads)};
}

Reach sliding_reach(const LayerKeys& keys) {
  if (!keys.flag({"use_sliding_window"}, true)) return {};
  const int window = keys.count({"sliding_window"}, kMaxModelLength);
  return window == 0 || window >= keys.max_length ? Reach{} : Reach{Reach::Kind::window, window};
}

bool is_full_layer(const LayerKeys& keys, int period) {
  const Node* type = keys.own({"layer_types"});
  if (!type) return (keys.index + 1) % period == 0;
  constexpr std::array<std::string_view, 4> known = {"full_attention", "sliding_attention",
                                                     "chunked_attention", "linear_attention"};
  const std::string name = type->text();
  if (std::ranges::find(known, name) == known.end()) type->fail(unknown_name("layer type", name, known));
  return name == known.front();
}

DenseMlp read_dense_mlp(const LayerKeys& keys, Spellings width) {
  return {.width = keys.size(width), .bias = keys.flag({"mlp_bias"})};
}

RoutedMlp read_routed_mlp(const LayerKeys& keys) {
  RoutedMlp moe{.experts =
                    keys.size({"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"})};
  moe.top_k = keys.size(
      {"num_experts_per_tok", "num_experts_per_token", "experts_per_token", "top_k_experts", "moe_top_k"},
      moe.experts);
  moe.width = keys.size({"moe_intermediate_size", "expert_intermediate_size", "intermediate_size"});
  moe.shared_width = keys.count({"shared_expert_intermediate_size", "shared_intermediate_size",
                                 "moe_shared_expert_intermediate_size", "share_expert_dim"});
  if (moe.shared_width == 0) {
    moe.shared_width = moe.width * keys.count({"n_shared_experts", "num_shared_experts"}, kMaxModelHeads);
  }
  moe.shared_gate = keys.count({"shared_expert_intermediate_size"}) > 0;
  moe.latent = keys.count({"moe_latent_size", "routed_expert_hidden_size"});
  return moe;
}

Layer with_feed_forward(const LayerKeys& keys, const Mixer& mixer) {
  if (has_experts_here(keys)) return {.mixer = mixer, .moe = read_routed_mlp(keys)};
  const bool renamed = keys.find({"dense_intermediate_size"}) != nullptr;
  return {mixer, read_dense_mlp(keys, {renamed ? "dense_intermediate_size" : "intermediate_size"})};
}

Dtype read_state_type(const LayerKeys& keys) {
  const std::string name = keys.text({"mamba_ssm_dtype", "mamba_ssm_cache_dtype"});
  return name == "bfloat16" ? Dtype::bf16 : name == "float16" ? Dtype::fp16 : Dtype::fp32;
}

}  // namespace servefit
