// The order of builds and steps, and what a failure skips.
#pragma once

#include "gate/workspace.h"

namespace servefit::gate {

/// Adds every step's result and every row to `result`.
void run_steps(const Config& config, Workspace& workspace, std::uint64_t seed, Result& result);

/// What run_steps would run, with each command as its detail.
std::vector<StepResult> planned_steps(const Config& config);

}  // namespace servefit::gate
