// From a checkpoint's config files to a Model.
#pragma once

#include "base/node.h"
#include "model/model.h"

namespace servefit {

struct Checkpoint {
  std::string name;
  std::string source;
  Node config;                       ///< config.json
  std::optional<Node> quantisation;  ///< hf_quant_config.json
};

/// `architecture`, unless empty, replaces the config's `model_type`. Throws InputError.
Model read_model(const Checkpoint& checkpoint, std::string_view architecture = "");

}  // namespace servefit
