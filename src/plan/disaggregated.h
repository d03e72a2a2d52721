#pragma once

#include "plan/search.h"

namespace servefit {

/// Adds the best deployments with separate prefill and decode pools to the plan. With `trace_frontier`, adds
/// their frontier too.
void search_disaggregated(const PlanRequest& request, bool trace_frontier, Plan& plan);

/// For the modes `prefill` and `decode`: adds the best load of each layout of that pool alone.
void search_one_phase(const PlanRequest& request, Plan& plan);

}  // namespace servefit
