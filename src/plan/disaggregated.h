#pragma once

#include "plan/search.h"

namespace servefit {

/// Adds the best deployments with separate prefill and decode pools to the plan, or those of one pool alone
/// in the modes `prefill` and `decode`. With `trace_frontier`, adds their frontier too.
void search_disaggregated(const PlanRequest& request, bool trace_frontier, Plan& plan);

}  // namespace servefit
