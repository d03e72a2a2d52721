#pragma once

#include <functional>

#include "plan/search.h"

namespace servefit {

using PlanSearch = std::function<Plan(const PlanRequest&)>;

/// For an owned fleet of several devices, sets `plan.parts` if deployments that run side by side beat the
/// best single one. `plan` is what `search` gave for `request`.
void combine_owned(const PlanRequest& request, const PlanSearch& search, Plan& plan);

}  // namespace servefit
