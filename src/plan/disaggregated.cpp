// There are tens of thousands of pairs of prefill and decode workers. Each side's rate within the limits
// bounds what any pair with it can carry, so pairs are solved in order of that bound until it falls below the
// results already in hand. Nothing that could win is skipped.
#include "plan/disaggregated.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

#include "plan/frontier.h"
#include "plan/pairing.h"
#include "plan/split.h"
#include "serving/root.h"

namespace servefit {
namespace {

constexpr int kFrontierPoints = 9;

template <class Pool>
std::vector<Side<Pool>> sides_of(const std::vector<LayoutOption>& options, const Traffic& traffic) {
  std::vector<Side<Pool>> sides;
  for (std::size_t i = 0; i < options.size(); ++i) {
    for (const Worker& worker : options[i].workers) sides.push_back({&worker, i, Pool(worker, traffic)});
  }
  return sides;
}

Steady lone_request(const PrefillSide& side) {
  const Seconds ttft = side.pool.request() + side.pool.lone_service();
  return {.ttft = ttft, .e2e = ttft};
}

Steady decoding_at(const DecodeSide& side, const Traffic& traffic, double running) {
  const Seconds time = side.pool.decoding(running);
  return {running, running / time.value, {}, time / (traffic.osl - 1), time};
}

// What a worker's share of the fleet weighs in the merit: its GPUs, or their price.
double weight_of(const PlanRequest& request, const Worker& worker) {
  const auto& price = worker.platform->device().price;
  return worker.layout.gpus() * (request.ranking == Ranking::cost && price ? price->usd_per_hour : 1);
}

double pairing_merit(const PlanRequest& request, const Pairing& pairing) {
  if (request.gpus && request.ranking == Ranking::throughput) return pairing.steady.requests_per_s;
  return pairing.steady.requests_per_s /
         (pairing.prefill_workers * weight_of(request, *pairing.prefill->worker) +
          pairing.decode_workers * weight_of(request, *pairing.decode->worker));
}

// Waiting only shrinks as more workers pool their queues, so the largest possible pool gives the bound.
void bound_rate(const PlanRequest& request, PrefillSide& side) {
  const int workers = std::max(1, request.gpus.value_or(256) / side.worker->layout.gpus());
  const double peak = side.pool.peak_rate();
  const auto strain = [&](double load) {
    const PrefillPool::Delay delay = side.pool.delay(load * peak * workers, workers);
    const Seconds ttft = side.pool.request() + delay.waiting + delay.service;
    return request.limits.strain({.ttft = ttft, .e2e = ttft});
  };
  side.rate = request.limits.met(lone_request(side)) ? peak * std::max(1e-6, last_within(strain)) : 0;
}

void bound_rate(const PlanRequest& request, DecodeSide& side) {
  const auto at = [&](double load) {
    return decoding_at(side, request.traffic, load * side.pool.capacity());
  };
  const bool possible = request.limits.met(decoding_at(side, request.traffic, 1));
  side.rate =
      possible ? at(last_within([&](double load) { return request.limits.strain(at(load)); })).requests_per_s
               : 0;
}

// The workers of one prefill device and one decode device.
struct DevicePair {
  std::vector<const PrefillSide*> prefill;
  std::vector<DecodeSide*> decode;
};

// A client's own requests add no waiting, so a prefill pool may carry up to one client's rate over its bound.
double merit_bound(const PlanRequest& request, const PrefillSide& prefill, const DecodeSide& decode,
                   double own_rate) {
  const int prefill_gpus = prefill.worker->layout.gpus();
  const int decode_gpus = decode.worker->layout.gpus();
  if (request.gpus && *request.gpus < prefill_gpus + decode_gpus) return 0;
  if (request.gpus && request.ranking == Ranking::throughput) {
    const auto carried = [&](double rate) {
      return *request.gpus / (prefill_gpus / rate + decode_gpus / decode.rate);
    };
    return std::min(carried(prefill.pool.peak_rate()), carried(prefill.rate) + own_rate);
  }
  const double rate = std::min(prefill.pool.peak_rate(), prefill.rate + own_rate);
  return 1 / (weight_of(request, *prefill.worker) / rate + weight_of(request, *decode.worker) / decode.rate);
}

// The same bound in whole workers: dearer, so it is asked only of pairs that pass the first.
bool whole_workers_fall_short(const PlanRequest& request, const PrefillSide& prefill,
                              const DecodeSide& decode, double own_rate, double needed) {
  if (!request.gpus || request.ranking != Ranking::throughput) return false;
  const auto carried = [&](double rate) {
    return best_split(*request.gpus, {rate, prefill.worker->layout.gpus()},
                      {decode.rate, decode.worker->layout.gpus()})
        .requests_per_s;
  };
  return carried(prefill.pool.peak_rate()) <= needed || carried(prefill.rate) + own_rate <= needed;
}

struct RankedPairing {
  double merit;
  Pairing pairing;
};

// The best pairing of each of the `kept` best decode layouts, best first.
std::vector<RankedPairing> best_pairings(const PlanRequest& request, const DevicePair& devices,
                                         std::size_t kept, std::int64_t& priced) {
  struct Hope {
    double bound;
    double own_rate;
    const DecodeSide* decode;
  };
  std::vector<Hope> hopes;
  for (DecodeSide* decode : devices.decode) {
    bound_rate(request, *decode);
    if (decode->rate <= 0) continue;
    Hope hope{0, 1 / decode->pool.decoding(1).value, decode};
    for (const PrefillSide* prefill : devices.prefill)
      hope.bound = std::max(hope.bound, merit_bound(request, *prefill, *decode, hope.own_rate));
    if (hope.bound > 0) hopes.push_back(hope);
  }
  std::stable_sort(hopes.begin(), hopes.end(),
                   [](const Hope& a, const Hope& b) { return a.bound > b.bound; });

  std::vector<RankedPairing> found;
  std::vector<std::pair<double, const PrefillSide*>> partners;
  for (const Hope& hope : hopes) {
    RankedPairing best{found.size() < kept ? 0 : found.back().merit, {}};
    if (hope.bound <= best.merit) break;
    partners.clear();
    for (const PrefillSide* prefill : devices.prefill) {
      const double bound = merit_bound(request, *prefill, *hope.decode, hope.own_rate);
      if (bound > best.merit) partners.emplace_back(bound, prefill);
    }
    std::stable_sort(partners.begin(), partners.end(),
                     [](const auto& a, const auto& b) { return a.first > b.first; });
    for (const auto& [bound, prefill] : partners) {
      if (bound <= best.merit) break;
      if (whole_workers_fall_short(request, *prefill, *hope.decode, hope.own_rate, best.merit)) continue;
      if (transfer_fault(*prefill->worker, *hope.decode->worker)) continue;
      const Pairing pairing = best_pairing(request, prefill, hope.decode, priced);
      if (pairing.steady.requests_per_s <= 0) continue;
      if (const double merit = pairing_merit(request, pairing); merit > best.merit) best = {merit, pairing};
    }
    if (best.pairing.decode == nullptr) continue;
    found.insert(std::find_if(found.begin(), found.end(),
                              [&](const RankedPairing& other) { return other.merit < best.merit; }),
                 best);
    if (found.size() > kept) found.pop_back();
  }
  return found;
}

// Runs the search again at TPOT limits spread between the fastest and the slowest useful decode step.
void trace_split_frontier(const PlanRequest& request, const DevicePair& devices,
                          const std::vector<RankedPairing>& winners, Plan& plan) {
  if (devices.decode.empty()) return;
  Seconds fastest{1e300};
  Steady fullest;  // the state in which a decode GPU carries the most
  double most = 0;
  for (const DecodeSide* side : devices.decode) {
    fastest = std::min(fastest, decoding_at(*side, request.traffic, 1).tpot);
    const Steady full = decoding_at(*side, request.traffic, side->pool.capacity());
    if (full.requests_per_s / side->worker->layout.gpus() <= most) continue;
    most = full.requests_per_s / side->worker->layout.gpus();
    fullest = full;
  }
  std::vector<Pairing> points;
  if (!winners.empty()) points.push_back(winners.front().pairing);
  PlanRequest relaxed = request;
  relaxed.ranking = Ranking::throughput;
  for (int i = 1; i <= kFrontierPoints; ++i) {
    relaxed.limits = {request.limits.ttft,
                      fastest * std::pow(fullest.tpot / fastest, std::pow(1.0 * i / kFrontierPoints, 1.5))};
    for (const RankedPairing& best : best_pairings(relaxed, devices, 1, plan.candidates))
      points.push_back(best.pairing);
  }
  keep_frontier(
      points, [](const Pairing& point) { return point.steady.tpot; },
      [&](const Pairing& point) {
        return point.steady.requests_per_s / request.gpus.value_or(point.gpus());
      });
  for (const Pairing& point : points) plan.frontier.push_back(point.deploy(request));
}

// Sets each side's rate, and rejects the layouts on which even a lone request misses a limit.
template <class Pool, class Lone>
void screen_sides(const PlanRequest& request, const std::vector<LayoutOption>& options,
                  std::vector<Side<Pool>>& sides, Lone lone, Plan& plan) {
  std::vector<std::optional<Steady>> quickest(options.size());
  for (Side<Pool>& side : sides) {
    bound_rate(request, side);
    auto& known = quickest[side.option];
    if (const Steady own = lone(side); !known || own.e2e < known->e2e) known = own;
  }
  plan.candidates += static_cast<std::int64_t>(sides.size());
  for (std::size_t i = 0; i < options.size(); ++i) {
    const Steady steady = quickest[i].value_or(Steady{});
    if (!request.limits.met(steady))
      plan.rejected.push_back(options[i].rejection(limit_missed(request.limits, steady)));
  }
}

// The best load of each layout of one side, studied alone.
template <class Pool, class Solve>
void rank_one_side(const PlanRequest& request, const std::vector<Side<Pool>>& sides, Solve solve,
                   Plan& plan) {
  std::map<std::size_t, Pairing> best;
  for (const Side<Pool>& side : sides) {
    const Pairing own = side.rate > 0 ? solve(side) : Pairing{};
    if (own.steady.requests_per_s > best[side.option].steady.requests_per_s) best[side.option] = own;
  }
  for (const auto& [option, pairing] : best) {
    if (pairing.steady.requests_per_s > 0) plan.plans.push_back(pairing.deploy(request));
  }
}

}  // namespace

void search_disaggregated(const PlanRequest& request, bool trace_frontier, Plan& plan) {
  const auto options_for = [&](Role role, PlanMode without) {
    return request.mode == without ? std::vector<LayoutOption>()
                                   : fitting_options(request, role, plan.rejected);
  };
  const auto prefill_options = options_for(Role::prefill, PlanMode::decode);
  const auto decode_options = options_for(Role::decode, PlanMode::prefill);
  auto prefills = sides_of<PrefillPool>(prefill_options, request.traffic);
  auto decodes = sides_of<DecodePool>(decode_options, request.traffic);
  screen_sides(request, prefill_options, prefills, lone_request, plan);
  screen_sides(
      request, decode_options, decodes,
      [&](const DecodeSide& side) { return decoding_at(side, request.traffic, 1); }, plan);

  if (request.mode == PlanMode::prefill || request.mode == PlanMode::decode) {
    rank_one_side(
        request, prefills,
        [&](const PrefillSide& side) { return best_pairing(request, &side, nullptr, plan.candidates); },
        plan);
    rank_one_side(
        request, decodes,
        [&](const DecodeSide& side) { return best_pairing(request, nullptr, &side, plan.candidates); }, plan);
    return;
  }

  double best_merit = 0;
  for (const auto& from : request.prefill.platforms) {
    for (const auto& to : request.decode.platforms) {
      // A cache moves only between the same engine on one vendor's devices.
      if (from->engine() != to->engine() || from->device().vendor != to->device().vendor) continue;
      DevicePair devices;
      for (const PrefillSide& side : prefills) {
        if (side.worker->platform == from && side.rate > 0) devices.prefill.push_back(&side);
      }
      for (DecodeSide& side : decodes) {
        if (side.worker->platform == to) devices.decode.push_back(&side);
      }
      const auto winners = best_pairings(request, devices, request.kept_splits, plan.candidates);
      for (const RankedPairing& winner : winners) plan.plans.push_back(winner.pairing.deploy(request));
      if (!winners.empty() && winners.front().merit > best_merit) {
        best_merit = winners.front().merit;
        plan.balance = {winners.front().pairing.prefill->rate, winners.front().pairing.decode->rate};
      }
      const bool only_pair = request.prefill.platforms.size() * request.decode.platforms.size() == 1;
      if (trace_frontier && (from == to || only_pair)) trace_split_frontier(request, devices, winners, plan);
    }
  }
}

}  // namespace servefit
