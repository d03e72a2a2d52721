// Formats that the user asks for in place of the checkpoint's.
#include <fmt/core.h>

#include "base/error.h"
#include "model/quantisation.h"
#include "model/shard.h"

namespace servefit {
namespace {

int bits_of(Dtype type) { return 4 * static_cast<int>(2 * bytes_per_element(type)); }

template <class Change>
void change_formats(Model& model, Change change) {
  for (const WeightRole role : kQuantisedRoles) {
    for (Layer& layer : model.layers) change(role, layer.formats[role]);
    if (model.mtp) change(role, model.mtp->formats[role]);
  }
}

bool is_feed_forward(WeightRole role) {
  return role == WeightRole::mlp || role == WeightRole::shared_experts || role == WeightRole::experts;
}

}  // namespace

void override_weights(Model& model, Dtype weights) {
  const ModelTraits traits = traits_of(model);
  if (weights == traits.bulk.weights) return;
  const bool routed = traits.routed_experts > 0;
  if (bits_of(weights) == 16) {
    for (Dtype* type : {&model.kv_cache, &model.attention}) {
      if (*type == model.wide) *type = weights;
    }
    model.wide = weights;
    for (Layer& layer : model.layers) layer.formats = all_unquantised(weights);
    if (model.mtp) model.mtp->formats = all_unquantised(weights);
  }
  const bool weight_only = weights == Dtype::int4 || weights == Dtype::mxfp4;
  // Published fp8 checkpoints of models with experts are block-scaled.
  const Scaling scaling = weights == Dtype::fp8 && routed ? Scaling::block : Scaling::dynamic;
  WeightFormat asked = usual_format(weights, weight_only ? model.wide : weights, scaling);
  asked.block = 1;  // whoever quantises can choose groups that suit the layout
  change_formats(model, [&](WeightRole role, WeightFormat& format) {
    if (!routed || bits_of(weights) > 4 || is_feed_forward(role)) {
      format = asked;
    } else if (weights == Dtype::nvfp4) {
      format = unquantised(model.wide);  // NVIDIA's exports widen even fp8 attention
    }
  });
  model.head = unquantised(model.wide);
  group_layers(model);
}

void override_activations(Model& model, Dtype activations) {
  const auto allows = [&](Dtype weights) {
    if (bits_of(activations) == 16) return true;
    return weights == activations || bits_of(weights) < bits_of(activations);
  };
  const Dtype bulk = traits_of(model).bulk.weights;
  if (!allows(bulk)) {
    throw InputError(fmt::format("--activations {0} does not go with {1} weights; add --weights {0}",
                                 name_of(activations), name_of(bulk)));
  }
  change_formats(model, [&](WeightRole /*role*/, WeightFormat& format) {
    if (allows(format.precision.weights)) format.precision.activations = activations;
  });
  group_layers(model);
}

}  // namespace servefit
