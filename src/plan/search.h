#pragma once

#include <cstdint>
#include <span>

#include "plan/options.h"
#include "serving/deployment.h"
#include "stats/percentiles.h"

namespace servefit {

/// What one worker of each side of a disaggregated plan carries within the limits.
struct Balance {
  double prefill_per_s = 0;
  double decode_per_s = 0;
};

/// What a simulation showed beyond the means.
struct Tails {
  std::int64_t requests = 0;
  std::int64_t rejected = 0;
  double within_limits = 0;  ///< the share of requests that meet every limit
  Spread ttft_s;
  Spread tpot_s;
  Spread e2e_s;
  Steady at_percentile;  ///< only its latencies
};

/// A deployment that a search chose. Its fleet includes the spares, and its figures are with all workers up.
struct Planned : Deployment {
  /// The most requests/s within the limits with the spares down, if the search worked that out.
  std::optional<double> capacity_per_s;
  std::optional<Tails> tails;  ///< if it was simulated; `steady` then holds the simulation's means
};

/// The fewest workers of the winner's kinds that hold the limits over one stretch of a trace.
struct PeriodNeed {
  Seconds start;
  std::int64_t requests = 0;
  double requests_per_s = 0;
  std::vector<int> workers;  ///< of each pool, with spares; empty if no number of them holds the limits
  int gpus = 0;
};

/// A request that misses a limit even on an idle worker.
struct Obstacle {
  std::int64_t index = 0;  ///< in order of arrival, from 0
  int input = 0;
  int output = 0;
  std::optional<Seconds> least_ttft;  ///< absent: it is longer than a worker can hold
};

struct Plan {
  /// Best first; all meet the limits. The best load of each layout, and for disaggregation of each decode
  /// layout.
  std::vector<Planned> plans;
  /// For an owned mixed fleet: deployments that run side by side and together beat all of `plans`.
  std::vector<Planned> parts;
  /// If the winners leave the measured range by choice of layout or device: the best that do not, if any.
  std::vector<Planned> measured;
  std::vector<Rejection> rejected;
  std::int64_t candidates = 0;  ///< deployments that were priced
  std::int64_t simulations = 0;
  /// For each mode and device, by rising TPOT: deployments that meet the TTFT limit and that no other beats
  /// on both throughput and TPOT.
  std::vector<Deployment> frontier;
  std::optional<Balance> balance;  ///< of the best disaggregated plan
  std::vector<PeriodNeed> periods;

  std::optional<Deployment> nearest;  ///< with no plan: the deployment that comes closest, if any fits
  /// Longest first: those that make the limits impossible, or that rule out workers smaller than the
  /// winner's.
  std::vector<Obstacle> obstacles;
  std::string advice;  ///< what stands in the way, and with no plan what would fix it

  /// The best single deployment.
  const Planned* best() const { return plans.empty() ? nullptr : &plans.front(); }
  /// What to launch: the parts, or else the best, or nothing.
  std::span<const Planned> winners() const {
    return parts.empty() ? std::span(plans).first(plans.empty() ? 0 : 1) : std::span(parts);
  }
};

/// Throws InputError if the pinned sizes leave no valid layout.
Plan find_plan(const PlanRequest& request);

/// Only the plans and rejections: no frontier, no advice and no parts.
Plan rank_deployments(const PlanRequest& request);

/// Puts the best first.
void sort_plans(const PlanRequest& request, std::vector<Planned>& plans);

}  // namespace servefit
