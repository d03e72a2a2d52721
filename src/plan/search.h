#pragma once

#include <cstdint>

#include "plan/options.h"
#include "serving/deployment.h"

namespace servefit {

/// What one worker of each side of a disaggregated plan carries within the limits.
struct Balance {
  double prefill_per_s = 0;
  double decode_per_s = 0;
};

struct Plan {
  /// Best first; all meet the limits. The best load of each layout, and for disaggregation of each decode
  /// layout.
  std::vector<Deployment> plans;
  std::vector<Rejection> rejected;
  std::int64_t candidates = 0;  ///< deployments that were priced
  /// For each mode and device, by rising TPOT: deployments that meet the TTFT limit and that no other beats
  /// on both throughput and TPOT.
  std::vector<Deployment> frontier;
  std::optional<Balance> balance;  ///< of the best disaggregated plan

  /// With no plan: the deployment that comes closest, if any fits, and what would fix it.
  std::optional<Deployment> nearest;
  std::string advice;

  const Deployment* best() const { return plans.empty() ? nullptr : &plans.front(); }
};

/// What the search maximises: requests/s, or with no budget requests/s per GPU, or requests per dollar.
double merit(const PlanRequest& request, const Deployment& deployment);

Plan find_plan(const PlanRequest& request);

/// Only the plans and rejections: no frontier and no advice.
Plan rank_deployments(const PlanRequest& request);

}  // namespace servefit
