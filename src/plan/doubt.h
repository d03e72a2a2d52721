// How far a ranking can be trusted: whether the runner-up is within the error, and what staying inside the
// measured range would cost.
#pragma once

#include "plan/owned.h"

namespace servefit {

/// How many times as good the first deployments are as the second, by the request's ranking.
double lead_over(const PlanRequest& request, std::span<const Planned> first, std::span<const Planned> second);

struct RunnerUp {
  const Planned* planned = nullptr;
  double lead = 1;   ///< of the winners over it
  double error = 1;  ///< the factor by which the winners' steps may be slower, at the end of their interval

  bool within_error() const { return lead <= error; }
};

/// Nothing if there is no second plan.
std::optional<RunnerUp> find_runner_up(const PlanRequest& request, const Plan& plan);

/// A warning if the winners were simulated on too few requests to fill them, since a queue that would grow
/// then has no time to show.
std::optional<std::string> short_run_warning(const PlanRequest& request, const Plan& plan);

/// What these deployments extrapolate, without repeats.
std::vector<std::string> extrapolated_by(const PlanRequest& request, std::span<const Planned> parts);
/// What every deployment for the request extrapolates, such as its prompt length.
std::vector<std::string> always_extrapolated(const PlanRequest& request);

/// If the winners extrapolate more than they must, sets `plan.measured`, which may take another search.
void find_measured(const PlanRequest& request, const PlanSearch& search, Plan& plan);

}  // namespace servefit
