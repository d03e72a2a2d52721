#pragma once

#include "plan/search.h"

namespace servefit {

/// For a plan with no deployment: sets the nearest miss, and says what would fix it.
void advise(const PlanRequest& request, Plan& plan);

/// "TPOT 4.10 ms is the least possible on 8 GPUs; --tpot 4.11 would allow it."
std::string least_possible(const PlanRequest& request, const Steady& least);

}  // namespace servefit
