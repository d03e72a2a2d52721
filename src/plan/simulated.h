// The search for a request with a demand.
#pragma once

#include "plan/search.h"

namespace servefit {

/// The plans and rejections, and the prompts that rule out smaller workers.
Plan rank_simulated(const PlanRequest& request);

/// For a rate: finds the winners' headroom, and for a trace the workers that each period needs.
void complete_simulated(const PlanRequest& request, Plan& plan);

}  // namespace servefit
