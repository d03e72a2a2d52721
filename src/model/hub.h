// Checkpoints' config files on disk and on the Hugging Face Hub.
#pragma once

#include "base/files.h"
#include "model/checkpoint.h"

namespace servefit {

/// Reads a config file, or a folder's config.json, and any hf_quant_config.json beside it.
Checkpoint read_checkpoint(const fs::path& path, std::string name);

/// Whether the name has the form "organisation/model".
bool is_hub_id(std::string_view name);
/// Whether HF_HUB_OFFLINE forbids downloads.
bool hub_is_offline();

/// Looks in the Hugging Face cache, then among earlier downloads.
std::optional<Checkpoint> cached_checkpoint(const std::string& id);

/// Fetches the config files alone, and keeps them in the cache folder. Throws InputError if the Hub has no
/// such model or denies access, and Unavailable if it cannot be asked.
Checkpoint download_checkpoint(const std::string& id);

}  // namespace servefit
