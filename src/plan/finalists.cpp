// A fleet holds its limits at a percentile only below the rate at which it holds them on average, so the
// steady state bounds each fleet and orders them. It says little about how a prefill pool copes with long
// prompts, and there are too many pairs to simulate. But the two pools barely affect each other, so each side
// is simulated alone, and pairs are formed from those rates.
#include "plan/finalists.h"

#include <fmt/core.h>

#include <cmath>
#include <map>
#include <set>

#include "base/parallel.h"
#include "base/text.h"
#include "plan/aggregated.h"
#include "plan/budget.h"
#include "plan/gallop.h"
#include "plan/sides.h"

namespace servefit {
namespace {

// The estimate of a lone request and its simulation may differ by this factor.
constexpr double kLoneTolerance = 1.03;
// For each platform, besides the best of each size.
constexpr std::size_t kPrefillEntrants = 8;
constexpr std::size_t kDecodeEntrants = 3;
// An entrant is dropped if its side has one that is this much better for the expense, or for its size.
constexpr double kSideSpread = 1.5;
constexpr double kSidePrecision = 0.04;
constexpr int kMostPromptsInBatch = 256;

Entrant make_entrant(const PlanRequest& request, const Worker& worker, Steady& lone) {
  Entrant entrant{.worker = worker, .most_batch = worker.batch};
  lone = estimate(Fleet{{worker}}, request.traffic, 1);
  Steady steady;
  if (worker.role == Role::both) {
    steady = best_load(request, worker);
  } else if (worker.role == Role::decode) {
    steady = fullest_decoding(DecodePool(worker, request.traffic), request.traffic, request.limits);
  } else if (request.limits.met(lone)) {
    steady = {kMostPromptsInBatch / 2.0 * worker.layout.dp, PrefillPool(worker, request.traffic).peak_rate()};
  }
  entrant.rate = steady.requests_per_s;
  entrant.running = steady.concurrency / worker.layout.dp;
  if (!request.space(worker.role).pins.batch)
    entrant.worker.batch = std::min(worker.batch, static_cast<int>(2 * entrant.running) + 8);
  return entrant;
}

double side_efficiency(const PlanRequest& request, const Entrant& entrant) {
  return entrant.rate /
         (entrant.worker.layout.gpus() * gpu_weight(request, entrant.worker.platform->device()));
}

int workers_at(double rate, const Entrant& entrant) {
  return static_cast<int>(std::clamp<double>(std::ceil(rate / entrant.rate * (1 - 1e-9)), 1, kMostGpus));
}

std::array<int, 2> split_budget(const PlanRequest& request, const Entrant& prefill, const Entrant& decode) {
  const auto room = [&](const Entrant& own, const Entrant& other, int others) {
    return request.space(own.worker.role)
        .pins.workers.value_or(most_workers(request, size_of(own.worker, 1), size_of(other.worker, others)));
  };
  const auto carried = [&](int p) {
    return std::min(p * prefill.rate, room(decode, prefill, p) * decode.rate);
  };
  const int most = std::max(1, room(prefill, decode, request.decode.pins.workers.value_or(1)));
  int p =
      least_passing(1, most / 2, most, [&](int n) { return carried(n) < n * prefill.rate; }).value_or(most);
  if (p > 1 && carried(p - 1) > carried(p)) --p;
  p = request.prefill.pins.workers.value_or(p);
  const int d = std::max(1, room(decode, prefill, p));
  if (request.fills_budget()) return {std::max(p, room(prefill, decode, d)), d};
  return {std::min(p, workers_at(carried(p), prefill)), std::min(d, workers_at(carried(p), decode))};
}

// With no budget, the smallest fleet whose pools balance within a tenth.
std::array<int, 2> balance_pools(const Entrant& prefill, const Entrant& decode) {
  for (int n = 1;; ++n) {
    const double rate = n * std::max(prefill.rate, decode.rate);
    const std::array counts = {workers_at(rate, prefill), workers_at(rate, decode)};
    if (n == 4 || counts[0] * prefill.rate + counts[1] * decode.rate <= 2.1 * rate) return counts;
  }
}

std::array<int, 2> suited_counts(const PlanRequest& request, const Entrant& first, const Entrant* second) {
  if (request.rate)
    return {workers_at(*request.rate, first), second != nullptr ? workers_at(*request.rate, *second) : 0};
  if (second == nullptr) return {usual_workers(request, first.worker), 0};
  return request.gpus ? split_budget(request, first, *second) : balance_pools(first, *second);
}

// The best entrant of each platform and size.
std::vector<const Entrant*> best_of_each_size(const std::vector<Entrant>& entrants) {
  std::vector<const Entrant*> best;
  for (const Entrant& entrant : entrants) {
    const auto peer = std::ranges::find_if(best, [&](const Entrant* other) {
      return other->worker.platform == entrant.worker.platform &&
             other->worker.layout.gpus() == entrant.worker.layout.gpus();
    });
    if (peer == best.end()) {
      best.push_back(&entrant);
    } else if (entrant.rate > (*peer)->rate) {
      *peer = &entrant;
    }
  }
  return best;
}

struct SideTrial {
  Entrant entrant;  // with its count in its best fleet
  double hope = 0;  // of that fleet
};

SideTrial with_best_partner(const PlanRequest& request, const Entrant& own,
                            const std::vector<const Entrant*>& partners) {
  SideTrial trial{own};
  const bool prefill = own.worker.role == Role::prefill;
  for (const Entrant* partner : partners) {
    if (!can_pair(*own.worker.platform, *partner->worker.platform)) continue;
    const auto pair = prefill ? make_finalist(request, own, partner) : make_finalist(request, *partner, &own);
    if (!pair || pair->hope <= trial.hope) continue;
    trial.hope = pair->hope;
    trial.entrant.worker.count = pair->fleet.pools[prefill ? 0 : 1].count;
  }
  return trial;
}

// Whole workers decide in a small fleet and efficiency in a large one, so entrants are chosen on both.
std::vector<Entrant> likeliest_entrants(const PlanRequest& request, const std::vector<Entrant>& entrants,
                                        const std::vector<Entrant>& partners, bool exhaustive) {
  const std::vector<const Entrant*> best_partners = best_of_each_size(partners);
  std::vector<SideTrial> trials;
  for (const Entrant& entrant : entrants) {
    if (SideTrial trial = with_best_partner(request, entrant, best_partners); trial.hope > 0)
      trials.push_back(std::move(trial));
  }
  std::ranges::stable_sort(trials, std::greater{}, [&](const SideTrial& trial) {
    return trial.hope * side_efficiency(request, trial.entrant);
  });
  struct Taken {
    std::size_t count = 0;
    double hope = 0;
    std::set<int> sizes;
  };
  std::map<const Platform*, Taken> taken;
  std::vector<Entrant> chosen;
  for (const SideTrial& trial : trials) {
    const Worker& worker = trial.entrant.worker;
    Taken& own = taken[worker.platform.get()];
    own.hope = std::max(own.hope, trial.hope);
    const bool prefill = worker.role == Role::prefill;
    const bool new_size = own.sizes.insert(worker.layout.gpus()).second;
    const bool likely = own.count++ < (prefill ? kPrefillEntrants : kDecodeEntrants) || new_size;
    if (exhaustive ||
        (likely && trial.hope * (prefill ? kSideSpread * kSideSpread : kSideSpread) >= own.hope))
      chosen.push_back(trial.entrant);
  }
  return chosen;
}

}  // namespace

std::vector<Entrant> find_entrants(const PlanRequest& request, Role role, Plan& plan,
                                   std::vector<TooSlow>& too_slow) {
  const Demand demand = request.demand.value_or(Demand{});
  const Traffic prompt{demand.tail.isl, 1, demand.tail.prefix};
  const bool limited = role != Role::decode && request.limits.ttft;
  const Seconds limit = request.limits.ttft.value_or(Seconds{});
  std::vector<Entrant> entrants;
  for (const LayoutOption& option : fitting_options(request, role, plan.rejected, Budgets::with_small)) {
    const std::size_t before = entrants.size();
    std::optional<TooSlow> quickest;
    Steady lone;
    for (const Worker& worker : option.workers) {
      ++plan.candidates;
      const Seconds ttft = limited ? estimate(Fleet{{worker}}, prompt, 1).ttft : Seconds{};
      if (!quickest || ttft < quickest->ttft) quickest = {worker, ttft};
      if (ttft > limit * kLoneTolerance) continue;
      if (Entrant entrant = make_entrant(request, worker, lone); entrant.rate > 0)
        entrants.push_back(std::move(entrant));
    }
    if (entrants.size() > before || !quickest) continue;
    if (quickest->ttft > limit * kLoneTolerance) {
      plan.rejected.push_back(option.rejection(fmt::format(
          "the p{:g} prompt, of {} tokens, takes {} alone, over the limit of {}", demand.percentile,
          format_count(prompt.isl), format_time(quickest->ttft), format_time(limit))));
      too_slow.push_back(std::move(*quickest));
    } else {
      plan.rejected.push_back(option.rejection(limit_missed(request.limits, lone)));
    }
  }
  return entrants;
}

std::optional<Finalist> make_finalist(const PlanRequest& request, const Entrant& first,
                                      const Entrant* second) {
  if (second != nullptr && transfer_fault(first.worker, second->worker)) return {};
  const std::array<int, 2> counts = suited_counts(request, first, second);
  Finalist finalist{.rate = 1e300, .last = second != nullptr ? *second : first};
  for (const Entrant* entrant : {&first, second}) {
    if (entrant == nullptr) continue;
    const int count =
        request.space(entrant->worker.role).pins.workers.value_or(counts.at(finalist.fleet.pools.size()));
    finalist.fleet.pools.emplace_back(entrant->worker).count = count;
    finalist.rate = std::min(finalist.rate, count * entrant->rate);
  }
  const FleetSize size = size_of(finalist.fleet);
  // Expected rates are rough, so for a rate only simulation may find that the budget is too small.
  FleetSize least = size;
  for (PoolSize& pool : least)
    pool.count = request.rate ? std::min(pool.count, 1 + pool.count / 2) : pool.count;
  if (!affordable(request, least)) return {};
  finalist.hope = merit(request, size, std::max(finalist.rate, request.rate.value_or(0)));
  return finalist;
}

std::vector<Finalist> variants_of(const PlanRequest& request, const Finalist& finalist) {
  std::vector<Finalist> variants;
  const Worker& last = finalist.fleet.pools.back();
  if (last.role != Role::prefill && !request.space(last.role).pins.batch) {
    std::set<int> batches = {finalist.last.most_batch};
    for (const double share : {0.8, 0.92, 1.1})
      batches.insert(
          std::clamp(static_cast<int>(share * finalist.last.running), 1, finalist.last.most_batch));
    batches.erase(last.batch);
    for (const int batch : batches) variants.emplace_back(finalist).fleet.pools.back().batch = batch;
  }
  const std::vector<Worker>& pools = finalist.fleet.pools;
  if (pools.size() < 2 || request.rate || request.prefill.pins.workers || request.decode.pins.workers)
    return variants;
  const std::size_t lead = pools[0].layout.gpus() >= pools[1].layout.gpus() ? 0 : 1;
  for (const int sign : {-1, 1}) {
    Finalist moved = finalist;
    Worker& own = moved.fleet.pools[request.fills_budget() ? lead : 1 - lead];
    Worker& other = moved.fleet.pools[request.fills_budget() ? 1 - lead : lead];
    own.count += sign * (1 + own.count / 32);
    if (own.count < 1) continue;
    if (request.fills_budget())
      other.count = most_workers(request, size_of(other, 1), size_of(own, own.count));
    if (other.count > 0 && affordable(request, size_of(moved.fleet))) variants.push_back(std::move(moved));
  }
  return variants;
}

std::vector<Entrant> measure_side(const PlanRequest& request, const std::vector<Entrant>& entrants,
                                  const std::vector<Entrant>& partners, std::atomic<std::int64_t>& runs) {
  if (entrants.empty()) return {};
  // A request may wait for room on a decode worker only for the part of TTFT that its prompt leaves.
  PlanRequest alone = request;
  if (entrants.front().worker.role == Role::decode && alone.limits.ttft) *alone.limits.ttft *= 0.5;
  const Trials trials(alone, runs);
  std::vector<Entrant> chosen = likeliest_entrants(request, entrants, partners, trials.demand().exhaustive);
  parallel_for(chosen.size(), [&](std::size_t i) {
    // Too few workers for the trace's bursts hold no rate at all.
    Entrant& entrant = chosen[i];
    std::optional<double> rate;
    Fleet pool{{entrant.worker}};
    int& count = pool.pools.front().count;
    if (request.rate) {
      const auto enough = trials.fewest_workers(pool, *request.rate);
      if (enough) rate = *request.rate / enough->pools.front().count;
    }
    for (int attempt = 0; !request.rate && !rate && attempt < 2; ++attempt, count *= 2) {
      const auto total = trials.highest_rate(pool, 0.8 * count * entrant.rate, kSidePrecision);
      if (total) rate = *total / count;
    }
    entrant.rate = rate.value_or(0);
  });
  std::erase_if(chosen, [](const Entrant& entrant) { return entrant.rate <= 0; });
  return chosen;
}

}  // namespace servefit
