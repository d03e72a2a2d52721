// Measures both sides in randomised pairs.
#pragma once

#include "gate/workspace.h"

namespace servefit::gate {

/// How many blocking rows the step will have. If only its result files can tell, it runs each case once.
std::size_t count_blocking_rows(const Step& step, Workspace& workspace);

/// Adds the step's rows, its result and those of its cases that broke. `other_rows` are the blocking rows of
/// the run's other steps.
void run_benchmark(const Step& step, Workspace& workspace, std::size_t other_rows, std::uint64_t seed,
                   Result& result);

}  // namespace servefit::gate
