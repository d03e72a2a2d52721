// A language model as a list of layers, and what follows from it without a layout.
#pragma once

#include <string>
#include <vector>

#include "model/layer.h"
#include "model/lowering.h"

namespace servefit {

/// A vision transformer and the projector that turns merge x merge patches into one prompt token.
struct VisionTower {
  int layers = 1;
  int hidden = 1;
  int heads = 1;
  std::int64_t mlp_width = 1;
  bool gated = false;
  int patch = 1;  ///< pixels a side
  int merge = 1;
  bool pools = false;    ///< merged patches are averaged, not concatenated
  int tile = 0;          ///< pixels a side of the tiles that an image is cut into; 0 to keep it whole
  int max_tiles = 1;     ///< several tiles come with a thumbnail
  int fixed_tokens = 0;  ///< every image is resized to this many tokens; 0 if they follow its size
};

/// Identical layers. `first` indexes Model::layers.
struct LayerGroup {
  int first = 0;
  int count = 0;
};

struct Model {
  std::string name;
  std::string source;  ///< "built in", or the config's path or address
  std::string architecture;
  std::int64_t max_length = 0;
  std::int64_t hidden = 0;
  std::int64_t vocabulary = 0;
  std::vector<Layer> layers;
  Dtype kv_cache = Dtype::bf16;
  Dtype attention = Dtype::bf16;  ///< what the attention kernel computes in
  Dtype wide = Dtype::bf16;       ///< the 16-bit type of whatever is not quantised
  WeightFormat head;
  bool tied_head = false;
  bool learned_positions = false;
  bool norm_bias = false;
  int streams = 1;           ///< residual streams, mixed by hyper-connections
  std::optional<Layer> mtp;  ///< stored and run only in the draft model
  std::optional<VisionTower> vision;
  bool is_draft = false;

  /// Set by group_layers.
  std::vector<LayerGroup> groups;
  std::vector<int> group_of_layer;
};

/// Finds the identical layers. Call it after any change to `layers`.
void group_layers(Model& model);

struct ModelTraits {
  int heads = 0;
  int kv_heads = 0;        ///< the fewest of any layer; 1 under latent attention
  int routed_experts = 0;  ///< 0 if dense
  int top_k = 0;
  bool latent_attention = false;
  bool sparse_attention = false;
  bool recurrent = false;
  bool windowed = false;  ///< some layer's cache stops growing
  bool has_mtp = false;
  bool has_vision = false;
  Precision bulk;         ///< the format of most of the layers' weights
  double parameters = 0;  ///< of the text model, without MTP
  double active_parameters = 0;
};

ModelTraits traits_of(const Model& model);

/// The weights of one role that share a format.
struct WeightShare {
  WeightRole role;
  Precision precision;
  double parameters = 0;
  Bytes size;
};

/// One whole copy of a model.
struct ModelSize {
  double parameters = 0;
  double active_parameters = 0;
  std::vector<WeightShare> shares;
  Bytes weights;  ///< with the vision tower
  Bytes vision_weights;
  std::vector<CacheShare> cache;
  /// Set unless a window, chunk or compression makes the cache depend on length in another way.
  std::optional<Bytes> cache_per_token;
  std::optional<Bytes> cache_per_token_16_bit;
  Bytes state;

  /// Cache and state of one sequence, not rounded to blocks.
  Bytes sequence(double length) const;
};

ModelSize size_of(const Model& model);

}  // namespace servefit
