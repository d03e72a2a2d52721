// Finalists race in groups, one for each mode and platform, so that every device shows its own best. The race
// runs on a pilot, and its leaders are then measured again in full.
#include "plan/simulated.h"

#include "base/parallel.h"
#include "plan/budget.h"
#include "plan/obstacles.h"
#include "plan/periods.h"
#include "plan/pilot.h"
#include "plan/race.h"
#include "plan/side_race.h"

namespace servefit {
namespace {

constexpr std::size_t kPairFinalists = 12;
constexpr std::size_t kSettledFinishers = 3;
constexpr std::size_t kTiedLeaders = 4;
constexpr double kFinalPrecision = 0.005;

struct Field {
  std::vector<Entrant> single;
  std::vector<Entrant> prefill;
  std::vector<Entrant> decode;
  std::vector<TooSlow> too_slow;
};

Field find_field(const PlanRequest& request, Plan& plan) {
  Field field;
  if (const auto role = request.single_role())
    field.single = find_entrants(request, *role, plan, field.too_slow);
  if (!request.allows_pairs()) return field;
  field.prefill = find_entrants(request, Role::prefill, plan, field.too_slow);
  field.decode = find_entrants(request, Role::decode, plan, field.too_slow);
  const auto workers = [](const std::vector<Entrant>& entrants) {
    std::vector<const Worker*> found;
    found.reserve(entrants.size());
    for (const Entrant& entrant : entrants) found.push_back(&entrant.worker);
    return found;
  };
  reject_mismatches(request, workers(field.prefill), workers(field.decode), plan.rejected);
  return field;
}

using Group = std::vector<Finalist>;

void add_single_groups(const PlanRequest& request, const std::vector<Entrant>& entrants,
                       std::vector<Group>& groups) {
  for (const std::span<const Entrant> own : by_platform(entrants)) {
    Group& group = groups.emplace_back();
    for (const Entrant& entrant : own) {
      if (auto finalist = make_finalist(request, entrant)) group.push_back(std::move(*finalist));
    }
  }
}

// Keeps the first few of a group, and as many as `inside` of those that stay in the measured range.
void keep_first(Group& group, std::size_t most, std::size_t inside) {
  Group kept;
  for (Finalist& finalist : group) {
    const bool wanted = !finalist.outside && inside > 0;
    if (wanted) --inside;
    if (wanted || kept.size() < most) kept.push_back(std::move(finalist));
  }
  group = std::move(kept);
}

// One group for each platform, and one for all pairs across platforms.
void add_pair_groups(const Trials& trials, const Field& field, std::atomic<std::int64_t>& runs,
                     std::vector<Group>& groups) {
  const PlanRequest& request = trials.request();
  const std::vector<Entrant> prefills = race_side(request, field.prefill, field.decode, runs);
  const std::vector<Entrant> decodes = race_side(request, field.decode, prefills, runs);
  const auto& platforms = request.decode.platforms;
  std::vector<Group> pairs(platforms.size() + 1);
  for (const Entrant& decode : decodes) {
    const auto own =
        static_cast<std::size_t>(std::ranges::find(platforms, decode.worker.platform) - platforms.begin());
    for (const Entrant& prefill : prefills) {
      if (!can_pair(*prefill.worker.platform, *decode.worker.platform)) continue;
      if (auto finalist = make_finalist(request, prefill, &decode))
        pairs[prefill.worker.platform == decode.worker.platform ? own : platforms.size()].push_back(
            std::move(*finalist));
    }
  }
  for (Group& group : pairs) {
    std::ranges::stable_sort(group, std::greater{}, &Finalist::hope);
    const std::size_t most = kPairFinalists * (trials.demand().exhaustive ? 8 : 1);
    keep_first(group, most, most);
    groups.push_back(std::move(group));
  }
}

std::vector<Planned> settle(const Trials& full, const Pilot& pilot, const std::vector<Finisher>& finishers) {
  std::vector<std::optional<Planned>> settled(finishers.size());
  parallel_for(finishers.size(), [&](std::size_t i) {
    std::optional<Finisher> finisher = finishers[i];
    if (pilot.differs) finisher = at_full_size(pilot, finishers[i]);
    if (pilot.differs && finisher) finisher = measure_finalist(full, *finisher, kFinalPrecision);
    if (finisher) settled[i] = full.record(finisher->fleet, finisher->rate);
  });
  std::vector<Planned> plans;
  for (auto& planned : settled) {
    if (planned) plans.push_back(std::move(*planned));
  }
  return plans;
}

void reject_losers(const std::vector<Entrant>& entrants, Plan& plan) {
  const Worker* previous = nullptr;
  for (const Entrant& entrant : entrants) {
    const Worker& worker = entrant.worker;
    const bool listed = std::ranges::any_of(
        plan.plans, [&](const Planned& p) { return same_layout(p.fleet.pools.front(), worker); });
    if (!listed && (previous == nullptr || !same_layout(*previous, worker))) {
      plan.rejected.push_back(
          LayoutOption{{worker}}.rejection(plan.plans.empty() ? "it does not hold the limits in simulation"
                                                              : "it does not beat the finalists"));
    }
    previous = &worker;
  }
}

// Of equally dear fleets, the one with the most headroom should win.
std::span<Planned> tied_leaders(const PlanRequest& request, std::vector<Planned>& plans) {
  const auto cost = [&](const Planned& planned) {
    return expense(request, size_of(without_spares(request, planned.fleet)));
  };
  std::size_t tied = 1;
  while (tied < std::min(plans.size(), kTiedLeaders) && cost(plans[tied]) <= cost(plans.front())) ++tied;
  return std::span(plans).first(tied);
}

}  // namespace

Plan rank_simulated(const PlanRequest& request) {
  Plan plan;
  std::atomic<std::int64_t> runs = 0;
  const Field field = find_field(request, plan);
  const Pilot pilot = make_pilot(request, field.single.empty() ? field.decode : field.single);
  const Trials full(pilot.full, runs);
  const Demand& demand = full.demand();
  const Trials trials(pilot.request, runs);

  std::vector<Group> groups;
  add_single_groups(pilot.request, field.single, groups);
  add_pair_groups(trials, field, runs, groups);
  parallel_for(groups.size(), [&](std::size_t i) { groups[i] = race(trials, std::move(groups[i])); });
  std::vector<Finisher> finishers;
  for (Group& group : groups) {
    if (!demand.exhaustive) keep_first(group, kSettledFinishers, 1);
    finishers.insert(finishers.end(), group.begin(), group.end());
  }
  plan.plans = settle(full, pilot, finishers);
  sort_plans(request, plan.plans);
  reject_losers(field.single, plan);
  if (plan.best() != nullptr && demand.tail.isl > request.traffic.isl)
    explain_worker_size(full, field.too_slow, field.single.empty() ? field.prefill : field.single, plan);
  plan.simulations = runs;
  return plan;
}

void complete_simulated(const PlanRequest& request, Plan& plan) {
  if (!request.rate || plan.winners().empty()) return;
  std::atomic<std::int64_t> runs = 0;
  const std::span<Planned> leaders = plan.parts.empty() ? tied_leaders(request, plan.plans) : plan.parts;
  parallel_for(leaders.size(), [&](std::size_t i) {
    Planned& leader = leaders[i];
    if (leader.capacity_per_s) return;
    PlanRequest same = request;
    if (same.demand && !same.demand->recorded_rate() && leader.tails)
      same.demand->workload.requests = leader.tails->requests;
    const double rate = leader.steady.requests_per_s;
    leader.capacity_per_s =
        Trials(same, runs)
            .highest_rate(without_spares(request, leader.fleet), rate, kRacePrecision, rate)
            .value_or(rate);
  });
  sort_plans(request, plan.plans);
  if (plan.parts.empty() && request.demand && request.demand->recorded_rate())
    plan.periods = size_each_period(request, without_spares(request, plan.best()->fleet), runs);
  plan.simulations += runs;
}

}  // namespace servefit
