#pragma once

#include "plan/search.h"

namespace servefit {

/// For a plan with no deployment: sets the nearest miss, and says what would fix it.
void advise(const PlanRequest& request, Plan& plan);

}  // namespace servefit
