// Readers of the parts that several families describe with the same keys.
#pragma once

#include "model/families.h"

namespace servefit {

GroupedAttention read_grouped_attention(const LayerKeys& keys);
/// Refuses KV heads that do not divide the heads.
void set_kv_heads(GroupedAttention& attention, const Node& kv_heads);
LatentAttention read_latent_attention(const LayerKeys& keys);
TokenIndexer read_indexer(const LayerKeys& keys);

/// The reach of `sliding_window`; full if the window is off or no shorter than the model's length.
Reach sliding_reach(const LayerKeys& keys);
/// Whether `layer_types` gives this layer full attention. Without that list, every `period`th layer has it.
bool is_full_layer(const LayerKeys& keys, int period);

DenseMlp read_dense_mlp(const LayerKeys& keys, Spellings width = {"intermediate_size"});
RoutedMlp read_routed_mlp(const LayerKeys& keys);
/// The mixer with experts or with a dense MLP, as the config places them.
Layer with_feed_forward(const LayerKeys& keys, const Mixer& mixer);

Dtype read_state_type(const LayerKeys& keys);

}  // namespace servefit
