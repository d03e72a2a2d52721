// The steps that run the candidate alone: commands, tests and accuracy.
#pragma once

#include "gate/workspace.h"
#include "results/number_array.h"

namespace servefit::gate {

/// A result for each case, or one for the step if it could not start.
std::vector<StepResult> run_check(const Step& step, Workspace& workspace);

/// Names the worst element. Throws StepEnd unless every one has |x - ref| <= atol + rtol |ref|.
std::string check_closeness(const NumberArray& output, const NumberArray& reference, double atol,
                            double rtol);

}  // namespace servefit::gate
