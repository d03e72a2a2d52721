// For given counts, the most that a fleet carries within the limits follows from one root search, if clients
// may be fractional. That ceiling never falls when a worker is added, so along the edge of the budget it
// rises to one peak, which is climbed. Whole clients cost a little of it; so the counts around the peak are
// tried for as long as their ceiling could still beat the best whole-number result.
//
// For a rate, each side needs some least number of workers however large the other is. From that corner the
// search adds prefill workers for as long as the decode workers that they save could pay for them.
#include "plan/pairing.h"

#include <cmath>

#include "plan/gallop.h"
#include "plan/split.h"
#include "serving/root.h"

namespace servefit {
namespace {

// With no budget, ratios are tried up to this many workers on the scarcer side and this many GPUs, and a
// larger fleet must gain this factor to be worth naming.
constexpr int kRatioWorkers = 8;
constexpr int kRatioGpus = 256;
constexpr double kRatioGain = 1.01;
// Counts this near the peak are tried one by one.
constexpr int kNearCounts = 16;
// Rates this close are equal.
constexpr double kSameRate = 1e-9;

class PairSearch {
 public:
  PairSearch(const PlanRequest& request, const PrefillSide* prefill, const DecodeSide* decode,
             std::int64_t& priced)
      : request_(request),
        fleet_(join_pools(prefill != nullptr ? prefill->worker : nullptr,
                          prefill != nullptr ? &prefill->pool : nullptr,
                          decode != nullptr ? decode->worker : nullptr,
                          decode != nullptr ? &decode->pool : nullptr, request.traffic)),
        margin_(margin_of(request, prefill != nullptr ? prefill->worker : nullptr,
                          decode != nullptr ? decode->worker : nullptr)),
        best_{prefill, decode},
        pins_{request.prefill.pins.workers, request.decode.pins.workers},
        priced_(priced) {}

  Pairing one_side() {
    const std::size_t side = best_.prefill != nullptr ? 0 : 1;
    const auto alone = [&](int n) { return counts_of(side, n, 0); };
    const int most = pins_.at(side).value_or(room(side, 0));
    const auto count = request_.rate ? least_passing(pins_.at(side).value_or(1), needed(side), most,
                                                     [&](int n) { return carries_rate(alone(n)); })
                                     : usual_workers(request_, worker(side));
    if (count) offer(alone(*count));
    return best_;
  }

  Pairing within_budget() {
    // Step along the side that is pinned, or else the larger one, so that each step changes the other's
    // count.
    const std::size_t lead = pins_[0] || (!pins_[1] && gpus(0) >= gpus(1)) ? 0 : 1;
    const std::size_t other = 1 - lead;
    const int first = pins_.at(lead).value_or(1);
    const int most = room(lead, pins_.at(other).value_or(1));
    if (most < first) return best_;
    const int last = pins_.at(lead).value_or(most);
    const auto on_edge = [&](int n) {
      return counts_of(lead, n, pins_.at(other) ? *pins_.at(other) : room(other, n));
    };

    const Split guess = best_split(*request_.gpus, {rate(0), gpus(0)}, {rate(1), gpus(1)});
    const int peak = climb(first, lead == 0 ? guess.prefill_workers : guess.decode_workers, last, on_edge);
    for (int n = peak; n <= std::min(last, peak + kNearCounts) && offer_with_fewer(on_edge(n), other);) ++n;
    for (int n = peak - 1; n >= std::max(first, peak - kNearCounts) && offer_with_fewer(on_edge(n), other);)
      --n;
    return best_;
  }

  Pairing best_ratio() {
    const std::size_t scarce = pins_[0] || (!pins_[1] && rate(0) >= rate(1)) ? 0 : 1;
    const std::size_t other = 1 - scarce;
    const int first = pins_.at(scarce).value_or(1);
    for (int n = first; n <= pins_.at(scarce).value_or(kRatioWorkers); ++n) {
      const double balanced = std::min<double>(kRatioGpus, rate(scarce) / rate(other)) * n;
      for (const double near : {std::floor(0.8 * balanced), std::floor(balanced), std::ceil(balanced),
                                std::ceil(1.25 * balanced)}) {
        const int count = static_cast<int>(std::clamp<double>(near, 1, kMostGpus));
        const Pairing trial{best_.prefill, best_.decode,
                            counts_of(scarce, n, pins_.at(other).value_or(count))};
        if (affordable(request_, trial.size()) && (n == first || trial.gpus() <= kRatioGpus))
          offer(trial.counts);
      }
    }
    return best_;
  }

  Pairing for_rate() {
    Counts least{};
    Counts ample{};
    for (const std::size_t side : {0, 1}) {
      least.at(side) = pins_.at(side).value_or(1);
      ample.at(side) = pins_.at(side).value_or(std::min(room(side, 1), 64 * needed(side)));
    }
    // With whole clients an added worker can lower the rate, so the corner is found by the ceiling.
    const auto could_carry = [&](Counts counts) { return ceiling(counts).requests_per_s >= request_.rate; };
    if (ample[0] < 1 || ample[1] < 1 || !could_carry(ample)) return best_;
    const auto fewest = [&](std::size_t side, int guess, int beside, const auto& enough) {
      return least_passing(least.at(side), guess, ample.at(side),
                           [&](int n) { return enough(counts_of(side, n, beside)); })
          .value_or(ample.at(side));
    };
    least = {fewest(0, needed(0), ample[1], could_carry), fewest(1, needed(1), ample[0], could_carry)};
    for (int n = least[0]; n <= ample[0]; n += 1 + (n - least[0]) / kNearCounts) {
      const FleetSize corner = Pairing{best_.prefill, best_.decode, {n, least[1]}}.size();
      if (!affordable(request_, corner) || merit(request_, corner, 1e300) <= best_.merit(request_)) break;
      Pairing trial{best_.prefill,
                    best_.decode,
                    {n, fewest(1, least[1], n, [&](Counts counts) { return carries_rate(counts); })}};
      if (!affordable(request_, trial.size())) continue;
      trial.steady = with_whole_clients(ceiling(trial.counts));
      if (trial.merit(request_) > best_.merit(request_)) best_ = trial;
      if (trial.counts[1] == least[1] && trial.merit(request_) > 0) break;
    }
    return best_;
  }

 private:
  using Counts = std::array<int, 2>;

  static Counts counts_of(std::size_t side, int own, int other) {
    return side == 0 ? Counts{own, other} : Counts{other, own};
  }
  const Worker& worker(std::size_t side) const {
    return side == 0 ? *best_.prefill->worker : *best_.decode->worker;
  }
  int gpus(std::size_t side) const { return worker(side).layout.gpus(); }
  double rate(std::size_t side) const { return side == 0 ? best_.prefill->rate : best_.decode->rate; }
  int needed(std::size_t side) const {
    return static_cast<int>(std::min<double>(kMostGpus, std::ceil(request_.rate.value_or(0) / rate(side))));
  }
  int room(std::size_t side, int others) const {
    return most_workers(request_, size_of(worker(side), 1),
                        others > 0 ? size_of(worker(1 - side), others) : PoolSize{});
  }

  // Leaves the fleet at these counts.
  Steady ceiling(Counts counts) {
    fleet_.prefill_workers = counts[0];
    fleet_.decode_workers = counts[1];
    for (const auto& [known, steady] : ceilings_) {
      if (known == counts) return steady;
    }
    ++priced_;
    Steady steady;
    const auto at_load = [&](double load) { return margin_.applied(fleet_.at_load(load)); };
    if (request_.limits.met(at_load(1e-12))) {
      const double top = fleet_.highest_load();
      steady = at_load(top *
                       last_within([&](double part) { return request_.limits.strain(at_load(part * top)); }));
    }
    return ceilings_.emplace_back(counts, steady).second;
  }

  Steady with_whole_clients(const Steady& ceiling) const {
    const double most = std::ceil(ceiling.concurrency * (1 - kSameRate));
    for (const double clients : {most, most - 1, most - 2}) {
      if (clients < 1) break;
      if (const Steady steady = margin_.applied(fleet_.at(clients)); request_.limits.met(steady))
        return steady;
    }
    return {};
  }

  bool carries_rate(Counts counts) {
    const Steady most = ceiling(counts);
    return most.requests_per_s >= request_.rate && with_whole_clients(most).requests_per_s >= request_.rate;
  }

  template <class OnEdge>
  int climb(int first, int start, int last, OnEdge on_edge) {
    int peak = std::clamp(start, first, last);
    double height = ceiling(on_edge(peak)).requests_per_s;
    for (int stride = 1; stride > 0 && height > 0;) {
      const int before = peak;
      for (const int n : {std::min(last, before + stride), std::max(first, before - stride)}) {
        const double there = n == before || peak != before ? 0 : ceiling(on_edge(n)).requests_per_s;
        if (there <= height) continue;
        height = there;
        peak = n;
      }
      stride = peak != before ? stride * 2 : stride / 2;
    }
    return peak;
  }

  // Of a long run of idle workers, only the first few and the fewest that keep the ceiling can matter.
  bool offer_with_fewer(const Counts& full, std::size_t side) {
    if (!offer(full)) return false;
    Counts counts = full;
    for (int stride = 1; !pins_.at(side) && stride > 0;) {
      Counts fewer = counts;
      fewer.at(side) -= stride;
      const bool keeps = fewer.at(side) >= 1 && offer(fewer);
      if (keeps) counts = fewer;
      stride = !keeps ? stride / 2 : (full.at(side) - counts.at(side) < kNearCounts ? 1 : stride * 2);
    }
    return true;
  }

  // Keeps these counts if they are the best so far. False if not even fractional clients could make them so.
  bool offer(Counts counts) {
    Pairing trial{best_.prefill, best_.decode, counts, ceiling(counts)};
    const double held = best_.steady.requests_per_s;
    const double to_beat = request_.gpus || held == 0
                               ? held * (1 - kSameRate)
                               : kRatioGain * best_.merit(request_) * expense(request_, trial.size());
    if (trial.steady.requests_per_s <= 0 || trial.steady.requests_per_s < to_beat) return false;
    trial.steady = with_whole_clients(trial.steady);
    const double carried = trial.steady.requests_per_s;
    const bool ties = request_.gpus && carried <= held * (1 + kSameRate);
    if (carried > 0 && carried >= to_beat && (!ties || trial.gpus() < best_.gpus())) best_ = trial;
    return true;
  }

  const PlanRequest& request_;
  SplitFleet fleet_;
  Margin margin_;
  Pairing best_;
  std::array<std::optional<int>, 2> pins_;
  std::vector<std::pair<Counts, Steady>> ceilings_;
  std::int64_t& priced_;
};

}  // namespace

FleetSize Pairing::size() const {
  return {prefill != nullptr ? size_of(*prefill->worker, counts[0]) : PoolSize{},
          decode != nullptr ? size_of(*decode->worker, counts[1]) : PoolSize{}};
}

int Pairing::gpus() const {
  const FleetSize pools = size();
  return pools[0].count * pools[0].gpus + pools[1].count * pools[1].gpus;
}

double Pairing::merit(const PlanRequest& request) const {
  return steady.requests_per_s > 0 ? servefit::merit(request, size(), steady.requests_per_s) : 0;
}

Planned Pairing::deploy(const PlanRequest& request) const {
  Planned planned{{.traffic = request.traffic, .steady = steady}};
  if (prefill != nullptr) {
    Worker& pool = planned.fleet.pools.emplace_back(*prefill->worker);
    pool.count = counts[0];
    if (!request.prefill.pins.batch) pool.batch = prefill->pool.rank_batch();
  }
  if (decode != nullptr) {
    Worker& pool = planned.fleet.pools.emplace_back(*decode->worker);
    pool.count = counts[1];
    pool.batch = batch_for(request, pool, steady.concurrency / pool.count);
  }
  return planned;
}

Pairing best_pairing(const PlanRequest& request, const PrefillSide* prefill, const DecodeSide* decode,
                     std::int64_t& priced) {
  PairSearch search(request, prefill, decode, priced);
  if (prefill == nullptr || decode == nullptr) return search.one_side();
  if (request.rate) return search.for_rate();
  return request.gpus ? search.within_budget() : search.best_ratio();
}

}  // namespace servefit
