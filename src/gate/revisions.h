// Which two commits a run compares.
#pragma once

#include "gate/config.h"
#include "gate/git.h"

namespace servefit::gate {

/// The kind of run that GitHub's event asks for; manual elsewhere.
RunKind kind_from_environment();

/// Fills in the commits and the label. On entry a side's ref is the one the user gave, or empty.
/// `last_good` is a nightly's baseline from the history.
void resolve_revisions(RunFacts& run, const Config& config, const Repository& repository,
                       const std::optional<std::string>& last_good, const fs::path& scratch);

}  // namespace servefit::gate
