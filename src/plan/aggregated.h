#pragma once

#include "plan/search.h"

namespace servefit {

/// Adds the best load of each layout to the plan, or its rejection. With `trace_frontier`, adds frontier
/// candidates too.
void search_aggregated(const PlanRequest& request, bool trace_frontier, Plan& plan);

}  // namespace servefit
