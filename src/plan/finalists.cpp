// A fleet holds its limits at a percentile only below the rate at which it holds them on average, so the
// steady state bounds each fleet and orders them.
#include "plan/finalists.h"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/text.h"
#include "plan/aggregated.h"
#include "plan/budget.h"
#include "plan/doubt.h"
#include "plan/gallop.h"
#include "plan/sides.h"

namespace servefit {
namespace {

// The estimate of a lone request and its simulation may differ by this factor.
constexpr double kLoneTolerance = 1.03;
constexpr int kMostPromptsInBatch = 256;

Entrant make_entrant(const PlanRequest& request, const Worker& worker, Steady& lone) {
  Entrant entrant{.worker = worker, .most_batch = worker.batch};
  const Margin margin = margin_of(request, &worker);
  lone = margin.applied(estimate(Fleet{{worker}}, request.traffic, 1));
  Steady steady;
  if (worker.role == Role::both) {
    steady = best_load(request, worker);
  } else if (worker.role == Role::decode) {
    steady = fullest_decoding(request, worker, DecodePool(worker, request.traffic));
  } else if (request.limits.met(lone)) {
    steady = {kMostPromptsInBatch / 2.0 * worker.layout.dp,
              PrefillPool(worker, request.traffic).peak_rate() / margin.pace};
  }
  entrant.rate = steady.requests_per_s;
  entrant.running = steady.concurrency / worker.layout.dp;
  if (!request.space(worker.role).pins.batch)
    entrant.worker.batch = std::min(worker.batch, static_cast<int>(2 * entrant.running) + 8);
  return entrant;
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

}  // namespace

std::vector<Entrant> find_entrants(const PlanRequest& request, Role role, Plan& plan,
                                   std::vector<TooSlow>& too_slow) {
  const Demand demand = request.demand.value_or(Demand{});
  const Traffic prompt{demand.tail.isl, 1, demand.tail.prefix};
  const bool limited = role != Role::decode && request.limits.ttft;
  const Seconds limit = request.limits.ttft.value_or(Seconds{});
  const std::size_t unavoidable = always_extrapolated(request).size();
  std::vector<Entrant> entrants;
  for (const LayoutOption& option : fitting_options(request, role, plan.rejected, Budgets::with_small)) {
    const std::size_t before = entrants.size();
    std::optional<TooSlow> quickest;
    Steady lone;
    for (const Worker& worker : option.workers) {
      ++plan.candidates;
      const Seconds ttft =
          limited ? estimate(Fleet{{worker}}, prompt, 1).ttft * margin_of(request, &worker).ttft : Seconds{};
      if (!quickest || ttft < quickest->ttft) quickest = {worker, ttft};
      if (ttft > limit * kLoneTolerance) continue;
      Entrant entrant = make_entrant(request, worker, lone);
      entrant.outside = confidence_in(request, Fleet{{worker}}).extrapolated.size() > unavoidable;
      if (entrant.rate > 0) entrants.push_back(std::move(entrant));
    }
    if (entrants.size() > before || !quickest) continue;
    if (quickest->ttft > limit * kLoneTolerance) {
      plan.rejected.push_back(option.rejection(
          fmt::format("the p{:g} prompt, of {} tokens, takes {} alone{}, over the limit of {}",
                      demand.percentile, format_count(prompt.isl), format_time(quickest->ttft),
                      request.margin ? " with the margin" : "", format_time(limit))));
      too_slow.push_back(std::move(*quickest));
    } else {
      plan.rejected.push_back(option.rejection(limit_missed(request, lone)));
    }
  }
  return entrants;
}

std::vector<std::span<const Entrant>> by_platform(std::span<const Entrant> entrants) {
  std::vector<std::span<const Entrant>> groups;
  while (!entrants.empty()) {
    const auto end = std::ranges::find_if(entrants, [&](const Entrant& entrant) {
      return entrant.worker.platform != entrants.front().worker.platform;
    });
    entrants = entrants.subspan(groups.emplace_back(entrants.begin(), end).size());
  }
  return groups;
}

std::optional<Finalist> make_finalist(const PlanRequest& request, const Entrant& first,
                                      const Entrant* second) {
  if (second != nullptr && pair_fault(request, first.worker, second->worker)) return {};
  const std::array<int, 2> counts = suited_counts(request, first, second);
  Finalist finalist{.rate = 1e300, .last = second != nullptr ? *second : first};
  for (const Entrant* entrant : {&first, second}) {
    if (entrant == nullptr) continue;
    const int count =
        request.space(entrant->worker.role).pins.workers.value_or(counts.at(finalist.fleet.pools.size()));
    finalist.fleet.pools.emplace_back(entrant->worker).count = count;
    finalist.rate = std::min(finalist.rate, count * entrant->rate);
    finalist.outside = finalist.outside || entrant->outside;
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

}  // namespace servefit
