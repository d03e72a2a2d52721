// Requests that miss a limit whatever the load.
#pragma once

#include "plan/finalists.h"

namespace servefit {

/// If long prompts rule out every worker below some size on the winner's device, says so and names them in
/// `plan`. `entrants` are the workers that are quick enough.
void explain_worker_size(const Trials& trials, const std::vector<TooSlow>& too_slow,
                         const std::vector<Entrant>& entrants, Plan& plan);

/// Simulates each request alone on a fleet. If that misses the limits, names the requests in the way in
/// `plan` and returns why.
std::optional<std::string> fault_alone(const PlanRequest& request, const Fleet& fleet, Plan& plan);

}  // namespace servefit
