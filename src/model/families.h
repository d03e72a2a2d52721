// Model families. To add one, write its layer function in families.cpp and give it a row in the table there.
#pragma once

#include <span>

#include "model/config_keys.h"
#include "model/layer.h"

namespace servefit {

/// What a family's checkpoints call the modules of a layer. Quantisation lists use these names.
struct ModuleNames {
  std::string_view attention = "self_attn";
  std::string_view recurrent = "linear_attn";
  std::string_view mlp = "mlp";
  std::string_view moe = "mlp";
};

/// One layer of a config.
struct LayerKeys : ConfigKeys {
  int index = 0;  ///< from 0
  int hidden = 0;
  int max_length = 0;

  const Node* own(Spellings keys) const { return of_layer(keys, index); }
};

struct Family {
  std::string_view types;  ///< its `model_type` values, separated by spaces
  Layer (*layer)(const LayerKeys&);
  ModuleNames names = {};
  bool tied_by_default = false;
  int default_vocabulary = 0;
  int default_length = 0;
  bool learned_positions = false;  ///< and biased norms, as in GPT-2
};

/// A "_text" suffix is ignored. Returns nullptr for an unknown type.
const Family* find_family(std::string_view model_type);
std::vector<std::string_view> model_types();

}  // namespace servefit
