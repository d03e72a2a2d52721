// Each function gives one layer of a family. It states only what the config leaves implied.
#include "model/families.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "model/common_parts.h"

namespace servefit {
namespace {

using QkNorm = GroupedAttention::QkNorm;

/// A window, if there is one, applies to the layers that `layer_types` or `max_window_layers` choose, else
/// all.
GroupedAttention llama_attention(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  const Reach window = sliding_reach(keys);
  const bool slides = window.limit > 0 && keys.index >= keys.count({"max_window_layers"});
  if (keys.own({"layer_types"}) ? !is_full_layer(keys, 1) : slides) attention.reach = window;
  return attention;
}

GroupedAttention qwen2_attention(const LayerKeys& keys) {
  GroupedAttention attention = llama_attention(keys);
  attention.qkv_bias = keys.flag({"qkv_bias"}, true);
  attention.output_bias = false;
  return attention;
}

GroupedAttention qwen3_attention(const LayerKeys& keys) {
  GroupedAttention attention = llama_attention(keys);
  attention.qk_norm = QkNorm::per_head;
  return attention;
}

template <GroupedAttention (*Read)(const LayerKeys&)>
Layer dense_layer(const LayerKeys& keys) {
  return {Read(keys), read_dense_mlp(keys)};
}

template <auto Read>
Layer moe_layer(const LayerKeys& keys) {
  return with_feed_forward(keys, Read(keys));
}

Layer gpt2_layer(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  attention.qkv_bias = attention.output_bias = true;
  attention.rotary = false;
  return {attention,
          DenseMlp{.width = keys.size_or({"n_inner"}, 4 * keys.hidden), .gated = false, .bias = true}};
}

template <int Version>
Layer gemma_layer(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  attention.key_dim = attention.value_dim = keys.size_or({"head_dim"}, 256, kMaxModelHeads);
  if (Version >= 3) attention.qk_norm = QkNorm::per_head;
  const int period =
      keys.size_or({"sliding_window_pattern", "_sliding_window_pattern"}, Version == 2 ? 2 : 6);
  if (!is_full_layer(keys, period)) attention.reach = sliding_reach(keys);
  return {.mixer = attention, .mlp = read_dense_mlp(keys), .extra_norms = 2};
}

Layer gemma4_layer(const LayerKeys& keys) {
  for (const std::string_view key : {"hidden_size_per_layer_input", "num_kv_shared_layers"}) {
    if (keys.count({key}) > 0) keys.at({key}).fail("per-layer inputs and shared caches are not modelled");
  }
  Layer layer = gemma_layer<4>(keys);
  auto& attention = std::get<GroupedAttention>(layer.mixer);
  if (is_full_layer(keys, 6)) {
    attention.key_dim = attention.value_dim =
        keys.size_or({"global_head_dim"}, attention.key_dim, kMaxModelHeads);
    attention.key_is_value = keys.flag({"attention_k_eq_v"});
    if (const Node* kv_heads = keys.find({"num_global_key_value_heads"})) set_kv_heads(attention, *kv_heads);
  }
  if (keys.flag({"enable_moe_block"})) {
    layer.moe = read_routed_mlp(keys);
    layer.moe->router_scales = true;
    layer.extra_norms += 2;
  }
  return layer;
}

Layer gpt_oss_layer(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  attention.qkv_bias = attention.output_bias = keys.flag({"attention_bias"}, true);
  attention.sinks = true;
  if (!is_full_layer(keys, 2)) attention.reach = sliding_reach(keys);
  RoutedMlp moe = read_routed_mlp(keys);
  moe.bias = true;
  return {.mixer = attention, .moe = moe};
}

Layer llama4_layer(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  const Node* rotary = keys.own({"no_rope_layers"});  // despite its name, 1 marks a layer with rotation
  attention.rotary = rotary ? rotary->integer(0, 1) == 1 : !is_full_layer(keys, 4);
  const int chunk = keys.count({"attention_chunk_size"}, kMaxModelLength);
  if (attention.rotary && chunk > 0) attention.reach = {Reach::Kind::chunk, chunk};
  if (attention.rotary && keys.flag({"use_qk_norm"})) attention.qk_norm = QkNorm::unweighted;
  if ((keys.index + 1) % keys.size_or({"interleave_moe_layer_step"}, 1) != 0) {
    return {attention, read_dense_mlp(keys, {"intermediate_size_mlp"})};
  }
  RoutedMlp moe = read_routed_mlp(keys);
  moe.shared_width = moe.width;
  return {.mixer = attention, .moe = moe};
}

GroupedAttention glm4_attention(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  attention.output_bias = false;
  if (keys.flag({"use_qk_norm"})) attention.qk_norm = QkNorm::per_head;
  return attention;
}

GroupedAttention minimax_attention(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  if (keys.flag({"use_qk_norm"}, true)) {
    attention.qk_norm = keys.text({"qk_norm_type"}) == "per_head" ? QkNorm::per_head : QkNorm::across_heads;
  }
  const Node* section = keys.find({"sparse_attention_config"});
  if (!section) return attention;
  const ConfigKeys sparse(*section);
  const Node* here = sparse.of_layer({"sparse_attention_freq"}, keys.index);
  if (sparse.flag({"use_sparse_attention"}, true) && (!here || here->integer(0, 1) == 1)) {
    attention.reach = {Reach::Kind::top_k, std::int64_t{sparse.size({"sparse_topk_blocks"})} *
                                               sparse.size({"sparse_block_size"})};
    attention.indexer = {sparse.size({"sparse_num_index_heads"}, kMaxModelHeads),
                         sparse.size({"sparse_index_dim"}, kMaxModelHeads)};
  }
  return attention;
}

GroupedAttention mimo_flash_attention(const LayerKeys& keys) {
  GroupedAttention attention = read_grouped_attention(keys);
  const Node* pattern = keys.own({"hybrid_layer_pattern"});
  const bool slides = pattern ? pattern->integer(0, 1) == 1 : !is_full_layer(keys, 1);
  attention.sinks = keys.flag({slides ? "add_swa_attention_sink_bias" : "add_full_attention_sink_bias"});
  if (!slides) return attention;
  attention.reach = sliding_reach(keys);
  attention.heads = keys.size_or({"swa_num_attention_heads"}, attention.heads, kMaxModelHeads);
  attention.key_dim = keys.size_or({"swa_head_dim"}, attention.key_dim, kMaxModelHeads);
  attention.value_dim = keys.size_or({"swa_v_head_dim"}, attention.value_dim, kMaxModelHeads);
  set_kv_heads(attention, keys.at({"swa_num_key_value_heads", "num_key_value_heads"}));
  return attention;
}

LatentAttention sparse_latent_attention(const LayerKeys& keys) {
  LatentAttention attention = read_latent_attention(keys);
  attention.reach = {Reach::Kind::top_k, keys.size({"index_topk"})};
  const Node* type = keys.own({"indexer_types"});
  if (!type || type->text() != "shared") attention.indexer = read_indexer(keys);
  return attention;
}

CompressedAttention deepseek_v4_attention(const LayerKeys& keys) {
  CompressedAttention attention{.heads = keys.size({"num_attention_heads"}, kMaxModelHeads),
                                .dim = keys.size({"head_dim"}, kMaxModelHeads),
                                .q_rank = keys.size({"q_lora_rank"}),
                                .output_rank = keys.size({"o_lora_rank"}),
                                .window = keys.size({"sliding_window"})};
  attention.output_groups = keys.size({"o_groups"}, attention.heads);
  const Node* own = keys.own({"compress_ratios"});
  const auto ratio = static_cast<int>((own ? *own : keys.at({"compress_ratios"})).integer(0, kMaxModelHeads));
  if (ratio == 4) {
    attention.pooled = {Reach::Kind::top_k, keys.size({"index_topk"}), ratio};
    attention.indexer = read_indexer(keys);
  } else if (ratio > 0) {
    attention.pooled = Reach{.ratio = ratio};
  }
  return attention;
}

Mixer qwen_hybrid_mixer(const LayerKeys& keys) {
  if (is_full_layer(keys, keys.size_or({"full_attention_interval"}, 4))) {
    GroupedAttention attention = qwen3_attention(keys);
    attention.output_gate = keys.flag({"attn_output_gate"}, true);
    return attention;
  }
  return RecurrentMixer{ScanKind::delta_net,
                        keys.size({"linear_num_value_heads"}, kMaxModelHeads),
                        keys.size({"linear_num_key_heads"}, kMaxModelHeads),
                        keys.size({"linear_key_head_dim"}, kMaxModelHeads),
                        keys.size({"linear_value_head_dim"}, kMaxModelHeads),
                        keys.size({"linear_conv_kernel_dim"}, kMaxModelHeads),
                        read_state_type(keys)};
}

Layer qwen_hybrid_layer(const LayerKeys& keys) { return {qwen_hybrid_mixer(keys), read_dense_mlp(keys)}; }

Mixer kimi_hybrid_mixer(const LayerKeys& keys) {
  const ConfigKeys linear(keys.at({"linear_attn_config"}));
  if (!linear.lists({"kda_layers"}, keys.index + 1)) return read_latent_attention(keys);
  const int heads = linear.size({"num_heads"}, kMaxModelHeads);
  const int dim = linear.size({"head_dim"}, kMaxModelHeads);
  return RecurrentMixer{.kind = ScanKind::delta_net,
                        .heads = heads,
                        .key_heads = heads,
                        .key_dim = dim,
                        .value_dim = dim,
                        .conv_kernel = linear.size({"short_conv_kernel_size"}, kMaxModelHeads),
                        .channel_decay = true,
                        .low_rank_gate = !linear.flag({"use_full_rank_gate"})};
}

/// A layer is one part alone.
Layer nemotron_h_layer(const LayerKeys& keys) {
  const Node* listed = keys.own({"layers_block_type"});
  const Node& place = listed ? *listed : keys.at({"hybrid_override_pattern"});
  std::string type = place.text();
  if (!listed && keys.index >= std::ssize(type)) place.fail("is shorter than the model has layers");
  if (!listed) type = type.substr(keys.index, 1);

  Layer layer;
  if (type == "M" || type == "mamba") {
    layer.mixer = RecurrentMixer{ScanKind::mamba2,
                                 keys.size({"mamba_num_heads"}, kMaxModelHeads),
                                 keys.size({"n_groups"}, kMaxModelHeads),
                                 keys.size({"ssm_state_size"}, kMaxModelHeads),
                                 keys.size({"mamba_head_dim"}, kMaxModelHeads),
                                 keys.size({"conv_kernel"}, kMaxModelHeads),
                                 read_state_type(keys)};
  } else if (type == "*" || type == "attention") {
    layer.mixer.emplace<GroupedAttention>(read_grouped_attention(keys)).rotary = false;
  } else if (type == "-" || type == "mlp") {
    layer.mlp.emplace(read_dense_mlp(keys)).gated = false;
  } else if (type == "E" || type == "moe") {
    layer.moe.emplace(read_routed_mlp(keys)).gated = false;
  } else {
    place.fail("unknown layer type " + quote(type) +
               "; expected M (mamba), * (attention), - (mlp) or E (moe)");
  }
  return layer;
}

Layer nemotron_nas_layer(const LayerKeys& keys) {
  const Node* own = keys.own({"block_configs"});
  const Node& block = own ? *own : keys.at({"block_configs"});
  const ConfigKeys attention(block.at("attention"));
  const ConfigKeys ffn(block.at("ffn"));
  if (attention.flag({"replace_with_linear"}) || ffn.flag({"replace_with_linear"})) {
    block.fail("\"replace_with_linear\" is not modelled");
  }
  Layer layer;
  if (!attention.flag({"no_op"})) {
    auto& part = layer.mixer.emplace<GroupedAttention>(read_grouped_attention(keys));
    part.kv_heads = part.heads / attention.size({"n_heads_in_group"}, part.heads);
  }
  if (!ffn.flag({"no_op"})) {
    const double width = std::floor(2 * ffn.at({"ffn_mult"}).number(0.001, 1000) * keys.hidden / 3);
    layer.mlp = DenseMlp{256 * std::max<std::int64_t>(1, std::llround(std::ceil(width / 256)))};
  }
  return layer;
}

constexpr ModuleNames kSparseMoeNames{.moe = "block_sparse_moe"};
constexpr ModuleNames kMixerNames{"mixer", "mixer", "mixer", "mixer"};

const std::vector<Family>& families() {
  static const std::vector<Family> all = {
      {"llama mistral mistral3 phi3 granite", dense_layer<llama_attention>},
      {"qwen2 qwen2_vl mimo", dense_layer<qwen2_attention>},
      {"qwen3 qwen3_vl", dense_layer<qwen3_attention>},
      {.types = "gpt2",
       .layer = gpt2_layer,
       .names = {"attn"},
       .tied_by_default = true,
       .learned_positions = true},
      {"gemma2", gemma_layer<2>, {}, true, 256000, 8192},
      {"gemma3", gemma_layer<3>, {}, true, 262208, 131072},
      {"gemma4", gemma4_layer, {.moe = "moe"}, true},
      {"mixtral", moe_layer<llama_attention>, kSparseMoeNames},
      {"qwen2_moe", moe_layer<qwen2_attention>},
      {"qwen3_moe qwen3_vl_moe", moe_layer<qwen3_attention>},
      {"step3p7", moe_layer<qwen3_attention>, {.moe = "moe"}},
      {"glm4_moe", moe_layer<glm4_attention>},
      {"minimax_m2 minimax_m3 minimax_m3_vl", moe_layer<minimax_attention>, kSparseMoeNames},
      {"mimo_v2_flash", moe_layer<mimo_flash_attention>},
      {"gpt_oss", gpt_oss_layer},
      {"llama4", llama4_layer, {.mlp = "feed_forward", .moe = "feed_forward"}},
      {"deepseek_v2 deepseek_v3 kimi_k2 kimi_k25", moe_layer<read_latent_attention>},
      {"deepseek_v32 glm_moe_dsa", moe_layer<sparse_latent_attention>},
      {"deepseek_v4 deepseek_ref", moe_layer<deepseek_v4_attention>, {"attn", "attn", "ffn", "ffn"}},
      {"qwen3_5", qwen_hybrid_layer},
      {"qwen3_5_moe qwen3_next", moe_layer<qwen_hybrid_mixer>},
      {"kimi_k3 kimi_linear",
       moe_layer<kimi_hybrid_mixer>,
       {.recurrent = "self_attn", .moe = "block_sparse_moe"}},
      {"nemotron_h", nemotron_h_layer, kMixerNames},
      {"nemotron-nas", nemotron_nas_layer},
  };
  return all;
}

}  // namespace

const Family* find_family(std::string_view model_type) {
  if (model_type.ends_with("_text")) model_type.remove_suffix(5);
  for (const Family& family : families()) {
    if (std::ranges::count(split(family.types, ' '), model_type) > 0) return &family;
  }
  return nullptr;
}

std::vector<std::string_view> model_types() {
  std::vector<std::string_view> types;
  for (const Family& family : families())
    std::ranges::copy(split(family.types, ' '), std::back_inserter(types));
  return types;
}

}  // namespace servefit
