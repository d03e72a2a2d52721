#include "model/checkpoint.h"

#include <algorithm>
#include <tuple>

#include "base/error.h"
#include "base/text.h"
#include "model/families.h"
#include "model/quantisation.h"
#include "model/shard.h"

namespace servefit {
namespace {

std::string choose_model_type(const ConfigKeys& root, const ConfigKeys& text, std::string_view architecture) {
  if (!architecture.empty()) {
    const std::string given = lower(trim(architecture));
    if (!find_family(given)) throw InputError(unknown_name("architecture", architecture, model_types()));
    return given;
  }
  const Node* type = (root.find({"model_type"}) ? root : text).find({"model_type"});
  if (type && find_family(type->text())) return type->text();
  if (!type) {
    root.node().fail(
        "\"model_type\" is missing; pass the model's config.json, or name its family with --architecture");
  }
  type->fail("unknown model type " + quote(type->text()) +
             "; if it has the layers of a known family, name that, as in --architecture llama");
}

int count_layers(const ConfigKeys& text) {
  const Node* types = text.find({"layers_block_type"});
  if (!types || text.find({"num_hidden_layers"}))
    return text.size({"num_hidden_layers", "n_layer"}, kMaxModelLayers);
  const auto layers = std::ssize(types->items());
  if (layers < 1 || layers > kMaxModelLayers) types->fail("must list from 1 to 1,024 layers");
  return static_cast<int>(layers);
}

/// Read as a dense family, a model with experts would come out many times too small.
void refuse_unread_experts(const ConfigKeys& text, const Model& model) {
  const Node* experts = text.find({"num_experts", "num_local_experts", "n_routed_experts"});
  const auto routed = [](const Layer& layer) { return layer.moe.has_value(); };
  if (!experts || experts->number() <= 1 || std::ranges::any_of(model.layers, routed)) return;
  experts->fail("--architecture " + model.architecture +
                " reads no experts; try mixtral, qwen3_moe or deepseek_v3");
}

/// An MTP module is one more layer, with the model's last kind of attention and of feed-forward part.
Layer mtp_layer(const Model& model) {
  Layer mtp;
  for (const Layer& layer : model.layers) {
    const bool attends = !std::holds_alternative<std::monostate>(layer.mixer) &&
                         !std::holds_alternative<RecurrentMixer>(layer.mixer);
    if (attends) mtp.mixer = layer.mixer;
    if (layer.mlp || layer.moe) std::tie(mtp.mlp, mtp.moe) = std::tie(layer.mlp, layer.moe);
  }
  if (auto* compressed = std::get_if<CompressedAttention>(&mtp.mixer)) {
    compressed->pooled.reset();
    compressed->indexer.reset();
  }
  return mtp;
}

/// Fills in how an image is cut up, which each kind of tower says with its own keys.
void read_image_geometry(const ConfigKeys& root, const ConfigKeys& keys, VisionTower& tower) {
  constexpr int kMaxMerge = 64;
  if (keys.find({"pooling_kernel_size"})) {
    tower.merge = keys.size({"pooling_kernel_size"}, kMaxMerge);
    tower.fixed_tokens = keys.size_or({"default_output_length"}, 280);
    tower.pools = tower.gated = true;
  } else if (root.find({"mm_tokens_per_image"})) {
    tower.fixed_tokens = root.size({"mm_tokens_per_image"});
    tower.merge = 4;
    tower.pools = true;
  } else if (keys.find({"pixel_shuffle_ratio"})) {
    tower.tile = keys.size_or({"image_size"}, 336);
    tower.max_tiles = 16;
  } else {
    tower.merge = keys.size_or({"spatial_merge_size"}, 2, kMaxMerge);
    tower.gated = keys.text({"hidden_act"}) == "silu";
  }
}

VisionTower read_vision_tower(const ConfigKeys& root, const ConfigKeys& keys) {
  // Qwen2-VL saves only what differs from its defaults, and its "hidden_size" is the language model's.
  const bool qwen2 = root.text({"model_type"}) == "qwen2_vl";
  VisionTower tower{.merge = 2};
  tower.hidden = qwen2 ? keys.size_or({"embed_dim"}, 1280) : keys.size({"hidden_size", "vt_hidden_size"});
  tower.layers = keys.size_or({"depth", "num_hidden_layers", "vt_num_hidden_layers"}, 32, kMaxModelLayers);
  tower.heads =
      keys.size_or({"num_heads", "num_attention_heads", "vt_num_attention_heads"}, 16, kMaxModelHeads);
  tower.mlp_width = keys.size_or({"intermediate_size", "vt_intermediate_size"}, 4 * tower.hidden);
  tower.patch = keys.size_or({"patch_size"}, 14, kMaxModelHeads);
  read_image_geometry(root, keys, tower);
  return tower;
}

}  // namespace

Model read_model(const Checkpoint& checkpoint, std::string_view architecture) {
  if (!checkpoint.config.is(Node::Kind::map))
    checkpoint.config.fail("expected a model's config.json, which is a map");
  const ConfigKeys root(checkpoint.config);
  const Node* nested = root.find({"text_config"});
  const ConfigKeys text(nested ? *nested : checkpoint.config);

  Model model{checkpoint.name, checkpoint.source, choose_model_type(root, text, architecture)};
  const Family& family = *find_family(model.architecture);
  const auto size = [&](Spellings keys, int fallback, int most) {
    return fallback > 0 ? text.size_or(keys, fallback, most) : text.size(keys, most);
  };
  LayerKeys keys{text, 0, text.size({"hidden_size", "n_embd"})};
  keys.max_length = size({"max_position_embeddings", "n_positions"}, family.default_length, kMaxModelLength);
  model.hidden = keys.hidden;
  model.max_length = keys.max_length;
  model.vocabulary = size({"vocab_size"}, family.default_vocabulary, kMaxModelWidth);
  model.tied_head =
      text.flag({"tie_word_embeddings"}, root.flag({"tie_word_embeddings"}, family.tied_by_default));
  model.learned_positions = model.norm_bias = family.learned_positions;
  model.streams = text.size_or({"hc_mult"}, 1, 64);
  const ConfigKeys& typed = text.find({"dtype", "torch_dtype"}) ? text : root;
  model.wide = typed.text({"dtype", "torch_dtype"}) == "float16" ? Dtype::fp16 : Dtype::bf16;
  model.kv_cache = model.attention = model.wide;

  for (const int layers = count_layers(text); keys.index < layers; ++keys.index) {
    model.layers.push_back(family.layer(keys));
  }
  if (!architecture.empty()) refuse_unread_experts(text, model);
  if (text.count({"num_nextn_predict_layers", "mtp_num_hidden_layers", "num_mtp_modules"}) > 0) {
    model.mtp = mtp_layer(model);
  }
  if (const Node* vision = root.find({"vision_config"}))
    model.vision = read_vision_tower(root, ConfigKeys(*vision));
  read_quantisation(checkpoint, family.names, model);
  group_layers(model);
  return model;
}

}  // namespace servefit
