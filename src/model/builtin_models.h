// The model dimensions under data/models/, which are compiled in.
#pragma once

#include "model/checkpoint.h"

namespace servefit {

/// A name matches in any letter case, with or without its organisation.
std::optional<Checkpoint> builtin_checkpoint(std::string_view name);

struct BuiltinModel {
  std::string name;
  std::vector<std::string> aliases;  ///< other checkpoints with the same dimensions and formats
};

std::vector<BuiltinModel> builtin_models();

/// "Qwen3-8B" of "Qwen/Qwen3-8B".
std::string_view without_organisation(std::string_view name);

}  // namespace servefit
