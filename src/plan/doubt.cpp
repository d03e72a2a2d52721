#include "plan/doubt.h"

#include <fmt/core.h>

#include "base/text.h"
#include "plan/budget.h"
#include "plan/margin.h"

namespace servefit {
namespace {

double joint_score(const PlanRequest& request, std::span<const Planned> parts) {
  double rate = 0;
  double paid = 0;
  for (const Planned& part : parts) {
    rate += part.steady.requests_per_s;
    paid += expense(request, size_of(without_spares(request, part.fleet)));
  }
  if (request.fills_budget()) return rate;
  return (request.rate ? 1 : rate) / paid;
}

}  // namespace

double lead_over(const PlanRequest& request, std::span<const Planned> first,
                 std::span<const Planned> second) {
  return joint_score(request, first) / joint_score(request, second);
}

std::optional<RunnerUp> find_runner_up(const PlanRequest& request, const Plan& plan) {
  const std::size_t place = plan.parts.empty() ? 1 : 0;
  if (plan.plans.size() <= place) return {};
  RunnerUp second{&plan.plans[place], lead_over(request, plan.winners(), {&plan.plans[place], 1})};
  for (const Planned& winner : plan.winners())
    second.error = std::max(second.error, confidence_in(request, winner.fleet).bands.tpot.high);
  return second;
}

std::optional<std::string> short_run_warning(const PlanRequest& request, const Plan& plan) {
  constexpr double least_fillings = 10;
  // A recorded trace is the traffic itself, or is repeated until the queue is steady.
  if (!request.demand || (request.demand->recorded_rate() && request.demand->workload.requests == 0))
    return {};
  for (const Planned& winner : plan.winners()) {
    const auto requests = static_cast<double>(winner.tails ? winner.tails->requests : 0);
    if (!winner.tails || requests >= least_fillings * winner.steady.concurrency) continue;
    return fmt::format(
        "a run of {} requests is too short for a fleet that holds {} at once, so the plan may overstate what "
        "it carries; raise --requests to 30 times that, or plan a part of the fleet",
        format_count(requests), format_count(winner.steady.concurrency));
  }
  return {};
}

std::vector<std::string> extrapolated_by(const PlanRequest& request, std::span<const Planned> parts) {
  Fleet all;
  for (const Planned& part : parts)
    all.pools.insert(all.pools.end(), part.fleet.pools.begin(), part.fleet.pools.end());
  return parts.empty() ? std::vector<std::string>() : confidence_in(request, all).extrapolated;
}

std::vector<std::string> always_extrapolated(const PlanRequest& request) {
  const auto of_one_gpu = [&](const Platform& platform) {
    return extrapolations(platform, {}, judged_prompt(request), platform.calibration().range);
  };
  std::vector<std::string> always = of_one_gpu(request.any_platform());
  for (const RoleSpace* space : {&request.prefill, &request.decode}) {
    for (const auto& platform : space->platforms) {
      const std::vector<std::string> own = of_one_gpu(*platform);
      std::erase_if(always, [&](const std::string& what) { return std::ranges::count(own, what) == 0; });
    }
  }
  return always;
}

void find_measured(const PlanRequest& request, const PlanSearch& search, Plan& plan) {
  PlanRequest inside = request;
  inside.most_extrapolations = always_extrapolated(request).size();
  if (extrapolated_by(request, plan.winners()).size() <= inside.most_extrapolations) return;
  if (request.demand && request.owned.size() < 2) {
    // The races have kept their best inside the range.
    const auto best = std::ranges::find_if(plan.plans, [&](const Planned& planned) {
      return extrapolated_by(request, {&planned, 1}).size() <= inside.most_extrapolations;
    });
    if (best != plan.plans.end()) plan.measured = {*best};
    return;
  }
  inside.kept_splits = 1;
  Plan found = search(inside);
  combine_owned(inside, search, found);
  plan.candidates += found.candidates;
  plan.simulations += found.simulations;
  plan.measured.assign(found.winners().begin(), found.winners().end());
  if (found.best() == nullptr) return;

  // It joins the ranking in place of any other load of its layouts.
  const auto twin = std::ranges::find_if(
      plan.plans, [&](const Planned& other) { return same_layouts(other.fleet, found.best()->fleet); });
  if (twin == plan.plans.end()) {
    plan.plans.push_back(*found.best());
  } else if (lead_over(request, {found.best(), 1}, {&*twin, 1}) >= 1) {
    *twin = *found.best();
  } else if (found.parts.empty()) {
    plan.measured = {*twin};
  }
  sort_plans(request, plan.plans);
  if (extrapolated_by(request, plan.winners()).size() <= inside.most_extrapolations) plan.measured.clear();
}

}  // namespace servefit
