// Finalists race in groups, one for each mode and platform, so that every device shows its own best. A race
// takes about a hundred simulations, so it runs on a pilot where the real thing is long: fewer requests, the
// busiest stretch of a long trace, a share of a large fleet. The leaders are then measured again in full.
#include "plan/simulated.h"

#include <fmt/core.h>

#include <cmath>

#include "base/parallel.h"
#include "base/text.h"
#include "plan/advice.h"
#include "plan/budget.h"
#include "plan/periods.h"
#include "plan/race.h"

namespace servefit {
namespace {

// A run has at least so many requests, and so many times those that the fleet holds at once.
struct RunLength {
  double requests;
  double fillings;
};
constexpr RunLength kFullRun{100'000, 30};
constexpr RunLength kPilotRun{12'000, 10};
constexpr double kLongestRun = 5e6;
constexpr std::size_t kPilotRows = 30'000;
constexpr int kPilotGpus = 256;

constexpr std::size_t kPairFinalists = 12;
constexpr std::size_t kSettledFinishers = 3;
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
  return field;
}

// About how large the winner will be, from the most efficient worker that decodes.
struct Scale {
  double gpus = 1;
  double in_flight = 1;
};

Scale expected_scale(const PlanRequest& request, const Field& field) {
  Scale scale;
  double best = 0;
  for (const Entrant& entrant : field.single.empty() ? field.decode : field.single) {
    const int size = entrant.worker.layout.gpus();
    if (entrant.rate / size <= best) continue;
    best = entrant.rate / size;
    const double workers =
        request.rate ? *request.rate / entrant.rate : usual_workers(request, entrant.worker);
    scale = {workers * size, entrant.worker.role == Role::prefill
                                 ? workers
                                 : workers * entrant.running * entrant.worker.layout.dp};
  }
  return scale;
}

void set_run_length(Demand& demand, RunLength length, double in_flight) {
  if (demand.recorded_rate()) return;
  demand.workload.requests =
      static_cast<std::int64_t>(std::clamp(length.fillings * in_flight, length.requests, kLongestRun));
}

std::shared_ptr<const Trace> busiest_stretch(const Trace& trace) {
  const auto span_from = [&](std::size_t row) {
    return trace.rows[row + kPilotRows - 1].arrival - trace.rows[row].arrival;
  };
  std::size_t first = 0;
  for (std::size_t row = 0; row + kPilotRows <= trace.rows.size(); ++row) {
    if (span_from(row) > 0 && (span_from(first) == 0 || span_from(row) < span_from(first))) first = row;
  }
  return slice_trace(trace, first, first + kPilotRows);
}

struct Pilot {
  PlanRequest request;
  double share = 1;  // of the fleet
  double peak = 1;   // its stretch's rate over the whole trace's
  bool differs = false;
};

Pilot make_pilot(const PlanRequest& full, Demand demand, const Scale& scale) {
  Pilot pilot{full};
  PlanRequest& request = pilot.request;
  const bool pinned =
      request.both.pins.workers || request.prefill.pins.workers || request.decode.pins.workers;
  if (scale.gpus >= 2 * kPilotGpus && !pinned) {
    pilot.share = kPilotGpus / scale.gpus;
    const auto shrink = [&](int gpus) {
      return std::max(std::min(gpus, kPilotGpus / 2), static_cast<int>(gpus * pilot.share));
    };
    if (request.gpus) request.gpus = shrink(*request.gpus);
    for (auto& [device, gpus] : request.owned) gpus = shrink(gpus);
    request.spare = static_cast<int>(request.spare * pilot.share);
  }
  const Workload whole = demand.workload;
  if (const auto recorded = demand.recorded_rate();
      recorded && whole.requests == 0 && whole.trace->rows.size() > 2 * kPilotRows) {
    demand.workload.trace = busiest_stretch(*whole.trace);
    pilot.peak = demand.recorded_rate().value_or(*recorded) / *recorded;
  }
  set_run_length(demand, kPilotRun, scale.in_flight * pilot.share);
  demand.workload.requests = std::min(demand.workload.requests, whole.requests);
  if (request.rate) *request.rate *= pilot.share * pilot.peak;
  pilot.differs = pilot.share != 1 || demand.workload.size() != whole.size();
  request.demand = std::move(demand);
  return pilot;
}

using Group = std::vector<Finalist>;

void add_single_groups(const PlanRequest& request, const std::vector<Entrant>& entrants,
                       std::vector<Group>& groups) {
  const Platform* platform = nullptr;
  for (const Entrant& entrant : entrants) {
    if (std::exchange(platform, entrant.worker.platform.get()) != entrant.worker.platform.get())
      groups.emplace_back();
    if (auto finalist = make_finalist(request, entrant)) groups.back().push_back(std::move(*finalist));
  }
}

// One group for each platform, and one for all pairs across platforms.
void add_pair_groups(const Trials& trials, const Field& field, std::atomic<std::int64_t>& runs,
                     std::vector<Group>& groups) {
  const PlanRequest& request = trials.request();
  const std::vector<Entrant> prefills = measure_side(request, field.prefill, field.decode, runs);
  const std::vector<Entrant> decodes = measure_side(request, field.decode, prefills, runs);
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
    group.resize(std::min(group.size(), kPairFinalists * (trials.demand().exhaustive ? 8 : 1)));
    groups.push_back(std::move(group));
  }
}

// A finisher of the pilot, with the counts that the real request calls for.
std::optional<Finalist> at_full_size(const PlanRequest& request, const Pilot& pilot, Finisher finisher) {
  finisher.rate /= pilot.peak;
  if (pilot.share == 1) return finisher;
  std::vector<Entrant> entrants;
  for (const Worker& pool : finisher.fleet.pools) entrants.push_back({pool, finisher.rate / pool.count});
  return make_finalist(request, entrants.front(), entrants.size() > 1 ? &entrants.back() : nullptr);
}

std::vector<Planned> settle(const Trials& full, const Pilot& pilot, const std::vector<Finisher>& finishers) {
  std::vector<std::optional<Planned>> settled(finishers.size());
  parallel_for(finishers.size(), [&](std::size_t i) {
    std::optional<Finisher> finisher = finishers[i];
    if (pilot.differs) finisher = at_full_size(full.request(), pilot, finishers[i]);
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
  const auto same = [](const Worker& a, const Worker& b) {
    return a.platform == b.platform && a.layout == b.layout && a.role == b.role;
  };
  const Worker* previous = nullptr;
  for (const Entrant& entrant : entrants) {
    const Worker& worker = entrant.worker;
    const bool listed = std::ranges::any_of(
        plan.plans, [&](const Planned& p) { return same(p.fleet.pools.front(), worker); });
    if (!listed && (previous == nullptr || !same(*previous, worker))) {
      plan.rejected.push_back(
          LayoutOption{{worker}}.rejection(plan.plans.empty() ? "it does not hold the limits in simulation"
                                                              : "it does not beat the finalists"));
    }
    previous = &worker;
  }
}

// "213 of 5,719 prompts (3.7%) miss the limit on TTFT ...", and the longest by name.
std::string describe_obstacles(const std::vector<Obstacle>& obstacles, const Tails& tails,
                               const Demand& demand, const Fleet& fleet) {
  const auto count = [](auto n) { return format_count(static_cast<double>(n)); };
  const Worker& worker = fleet.pools.front();
  const std::int64_t slow = std::ssize(obstacles) - tails.rejected;
  std::string text;
  if (tails.rejected > 0) {
    text = fmt::format("{} are longer than a worker's maximum of {} tokens{}", count(tails.rejected),
                       format_count(worker.max_model_len), slow > 0 ? ", and " : "");
  }
  if (slow > 0) {
    text += fmt::format("{} with prompts of {} tokens or more miss the TTFT limit even alone on {} of {}",
                        count(slow), format_count(obstacles.back().input), describe(worker.layout),
                        worker.platform->device().name);
  }
  text = fmt::format("Of {} requests, {}: {:.1f}%, where p{:g} allows {:g}%.", count(tails.requests), text,
                     100.0 * static_cast<double>(obstacles.size()) / static_cast<double>(tails.requests),
                     demand.percentile, 100 - demand.percentile);
  for (std::size_t i = 0; demand.workload.trace && i < std::min<std::size_t>(3, obstacles.size()); ++i) {
    const Obstacle& obstacle = obstacles[i];
    text += fmt::format("{} request {} ({} tokens{}){}", i == 0 ? " The longest:" : ",", obstacle.index,
                        format_count(obstacle.input),
                        obstacle.least_ttft ? ", " + format_time(*obstacle.least_ttft) : "",
                        i == 2 || i + 1 == obstacles.size() ? "." : "");
  }
  return text;
}

// Of the workers that are smaller than the winner's and too slow, the quickest shows what stands in the way.
void explain_worker_size(const Trials& trials, const std::vector<TooSlow>& too_slow, Plan& plan) {
  const Worker& winner = plan.best()->fleet.pools.front();
  const TooSlow* nearest = nullptr;
  for (const TooSlow& slow : too_slow) {
    if (slow.worker.platform != winner.platform || slow.worker.layout.gpus() >= winner.layout.gpus())
      continue;
    const auto key = [](const TooSlow& s) { return std::pair(-s.worker.layout.gpus(), s.ttft.value); };
    if (nearest == nullptr || key(slow) < key(*nearest)) nearest = &slow;
  }
  if (nearest == nullptr) return;
  const Fleet fleet{{nearest->worker}};
  const Tails tails = trials.alone(fleet, plan.obstacles);
  if (plan.obstacles.empty()) return;
  plan.advice = "Long prompts rule out smaller workers. " +
                describe_obstacles(plan.obstacles, tails, trials.demand(), fleet);
}

}  // namespace

Plan rank_simulated(const PlanRequest& request) {
  Plan plan;
  std::atomic<std::int64_t> runs = 0;
  const Field field = find_field(request, plan);
  const Scale scale = expected_scale(request, field);
  Demand demand = request.demand.value_or(Demand{});
  if (demand.workload.requests == 0) set_run_length(demand, kFullRun, scale.in_flight);
  PlanRequest whole = request;
  whole.demand = demand;
  const Trials full(whole, runs);
  const Pilot pilot = make_pilot(whole, demand, scale);
  const Trials trials(pilot.request, runs);

  std::vector<Group> groups;
  add_single_groups(pilot.request, field.single, groups);
  add_pair_groups(trials, field, runs, groups);
  parallel_for(groups.size(), [&](std::size_t i) { groups[i] = race(trials, std::move(groups[i])); });
  std::vector<Finisher> finishers;
  for (Group& group : groups) {
    if (!demand.exhaustive) group.resize(std::min(group.size(), kSettledFinishers));
    finishers.insert(finishers.end(), group.begin(), group.end());
  }
  plan.plans = settle(full, pilot, finishers);
  sort_plans(request, plan.plans);
  reject_losers(field.single, plan);
  if (plan.best() != nullptr && demand.tail.isl > request.traffic.isl)
    explain_worker_size(full, field.too_slow, plan);
  plan.simulations = runs;
  return plan;
}

void complete_simulated(const PlanRequest& request, Plan& plan) {
  if (!request.rate || plan.winners().empty()) return;
  std::atomic<std::int64_t> runs = 0;
  for (Planned& winner : plan.parts.empty() ? std::span(plan.plans).first(1) : std::span(plan.parts)) {
    PlanRequest same = request;
    Demand& demand = same.demand.emplace(request.demand.value_or(Demand{}));
    if (!demand.recorded_rate() && winner.tails) demand.workload.requests = winner.tails->requests;
    const Trials trials(same, runs);
    Fleet working = winner.fleet;
    for (Worker& pool : working.pools) pool.count -= request.spare;
    const double rate = winner.steady.requests_per_s;
    if (!winner.capacity_per_s)
      winner.capacity_per_s = trials.highest_rate(working, rate, kRacePrecision, rate).value_or(rate);
    if (plan.parts.empty() && demand.recorded_rate()) plan.periods = size_each_period(same, working, runs);
  }
  plan.simulations += runs;
}

std::optional<std::string> fault_alone(const PlanRequest& request, const Fleet& fleet, Plan& plan) {
  std::atomic<std::int64_t> runs = 0;
  PlanRequest same = request;
  Demand& demand = same.demand.emplace(request.demand.value_or(Demand{}));
  if (demand.workload.requests == 0 && !demand.workload.trace) set_run_length(demand, kFullRun, 1);
  std::vector<Obstacle> obstacles;
  const Tails tails = Trials(same, runs).alone(fleet, obstacles);
  ++plan.simulations;
  const double allowed = (100 - demand.percentile) / 100 * static_cast<double>(tails.requests - 1);
  std::string text;
  if (static_cast<double>(obstacles.size()) > allowed && demand.tail.isl != request.traffic.isl) {
    text = "Long requests alone make it impossible. " + describe_obstacles(obstacles, tails, demand, fleet) +
           " ";
    plan.obstacles = std::move(obstacles);
  }
  if (!request.limits.met(tails.at_percentile)) {
    text += fmt::format("At p{:g}, {} ", demand.percentile, least_possible(request, tails.at_percentile));
  }
  return text.empty() ? std::nullopt : std::optional(std::string(trim(text)));
}

}  // namespace servefit
