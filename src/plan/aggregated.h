#pragma once

#include "plan/search.h"

namespace servefit {

/// Adds the best load of each layout to the plan, or its rejection. With `trace_frontier`, adds frontier
/// candidates too.
void search_aggregated(const PlanRequest& request, bool trace_frontier, Plan& plan);

/// The state in which one worker carries the most within the limits, with the margin applied; no requests if
/// there is none.
Steady best_load(const PlanRequest& request, const Worker& worker);

}  // namespace servefit
