// The steady state says little about how a prefill pool copes with long prompts, and there are too many pairs
// to simulate. But the two pools barely affect each other, so each side is simulated alone, and pairs are
// formed from those rates. An entrant is judged by the fleet that it would make with its best partner. Once
// one is measured, the next must reach the rate at which its own fleet would come near, which one simulation
// shows.
#include "plan/side_race.h"

#include <set>

#include "base/parallel.h"
#include "plan/budget.h"

namespace servefit {
namespace {

// For each platform, inside the measured range and outside it, besides the best of each size.
constexpr std::size_t kPrefillEntrants = 8;
constexpr std::size_t kDecodeEntrants = 3;
constexpr std::size_t kSideHeat = 2;
// An entrant stays if its fleet is within this factor of the best.
constexpr double kSideSlack = 1.07;
constexpr double kSidePrecision = 0.04;
// A prefill pool fills at once, so a trace of this many requests need not be repeated.
constexpr std::int64_t kLongPass = 10'000;

double side_efficiency(const PlanRequest& request, const Entrant& entrant) {
  return entrant.rate /
         (entrant.worker.layout.gpus() * gpu_weight(request, entrant.worker.platform->device()));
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
  const Worker* partner = nullptr;
};

class SideRace {
 public:
  SideRace(const PlanRequest& request, const std::vector<Entrant>& partners, std::atomic<std::int64_t>& runs)
      : request_(request),
        demand_(request.demand.value_or(Demand{})),
        partners_(best_of_each_size(partners)),
        runs_(runs) {}

  /// Those inside the measured range go first, so that none is dropped for an extrapolated one.
  std::vector<Entrant> run(std::span<const Entrant> entrants) {
    for (const bool outside : {false, true}) {
      const std::vector<SideTrial> trials = likeliest(entrants, outside);
      for (std::size_t first = 0; first < trials.size(); first += kSideHeat)
        heat(std::span(trials).subspan(first, std::min(kSideHeat, trials.size() - first)));
    }
    return std::move(measured_);
  }

 private:
  SideTrial with_best_partner(Entrant own, double rate) const {
    own.rate = rate;
    SideTrial trial{own};
    const bool prefill = own.worker.role == Role::prefill;
    for (const Entrant* partner : partners_) {
      if (!can_pair(*own.worker.platform, *partner->worker.platform)) continue;
      const auto pair =
          prefill ? make_finalist(request_, own, partner) : make_finalist(request_, *partner, &own);
      if (!pair || pair->hope <= trial.hope) continue;
      trial.hope = pair->hope;
      trial.partner = &partner->worker;
      trial.entrant.worker.count = pair->fleet.pools[prefill ? 0 : 1].count;
    }
    return trial;
  }

  // Whole workers decide in a small fleet and efficiency in a large one, so entrants are chosen on both.
  std::vector<SideTrial> likeliest(std::span<const Entrant> entrants, bool outside) const {
    std::vector<SideTrial> trials;
    for (const Entrant& entrant : entrants) {
      if (entrant.outside != outside) continue;
      if (SideTrial trial = with_best_partner(entrant, entrant.rate); trial.hope > 0)
        trials.push_back(std::move(trial));
    }
    std::ranges::stable_sort(trials, std::greater{}, [&](const SideTrial& trial) {
      return trial.hope * side_efficiency(request_, trial.entrant);
    });
    std::vector<SideTrial> chosen;
    std::set<int> sizes;
    for (SideTrial& trial : trials) {
      const Worker& worker = trial.entrant.worker;
      const std::size_t most = worker.role == Role::prefill ? kPrefillEntrants : kDecodeEntrants;
      if (sizes.insert(worker.layout.gpus()).second || chosen.size() < most || demand_.exhaustive)
        chosen.push_back(std::move(trial));
    }
    return chosen;
  }

  void heat(std::span<const SideTrial> trials) {
    std::vector<double> rates(trials.size());
    parallel_for(trials.size(), [&](std::size_t i) {
      if (const auto floor = rate_to_reach(trials[i].entrant)) rates[i] = measure(trials[i], *floor);
    });
    for (std::size_t i = 0; i < trials.size(); ++i) {
      if (rates[i] <= 0) continue;
      measured_.emplace_back(trials[i].entrant).rate = rates[i];
      if (!demand_.exhaustive) lead_ = std::max(lead_, with_best_partner(trials[i].entrant, rates[i]).hope);
    }
  }

  // For one worker. Nothing if the steady state rules it out.
  std::optional<double> rate_to_reach(const Entrant& entrant) const {
    if (lead_ == 0) return 0;
    const auto enough = [&](double rate) {
      return with_best_partner(entrant, rate).hope * kSideSlack >= lead_;
    };
    double low = 0;
    double high = kHopeTolerance * entrant.rate;
    if (!enough(high)) return {};
    for (int step = 0; step < 8; ++step) {
      const double middle = (low + high) / 2;
      (enough(middle) ? high : low) = middle;
    }
    return low;
  }

  // A prompt must leave time to send its cache, and may wait for room on a decode worker only for the part of
  // TTFT that it leaves.
  PlanRequest alone(const SideTrial& trial) const {
    PlanRequest own = request_;
    const Worker& worker = trial.entrant.worker;
    Workload& workload = own.demand.emplace(demand_).workload;
    if (worker.role == Role::prefill && workload.size() >= kLongPass) workload.requests = workload.size();
    if (!own.limits.ttft) return own;
    const Seconds half = *own.limits.ttft / 2;
    if (worker.role == Role::prefill) {
      const KvTransfer copy = kv_transfer(worker, *trial.partner, demand_.tail.isl);
      own.limits.ttft = std::max(half, *own.limits.ttft - copy.latency - copy.sending);
    } else {
      own.limits.ttft = half;
    }
    return own;
  }

  // The rate of one worker; zero if it is below `floor`.
  double measure(const SideTrial& trial, double floor) const {
    const Trials trials(alone(trial), runs_);
    Fleet pool{{trial.entrant.worker}};
    int& count = pool.pools.front().count;
    if (request_.rate) {
      const double most = floor > 0 ? std::min<double>(kMostGpus, *request_.rate / floor) : kMostGpus;
      const double cap = expense(request_, {size_of(pool.pools.front(), static_cast<int>(most))});
      const auto enough = trials.fewest_workers(pool, *request_.rate, cap * (1 + 1e-6));
      return enough ? *request_.rate / enough->pools.front().count : 0;
    }
    // Too few workers for the trace's bursts hold no rate at all.
    for (int attempt = 0; attempt < (floor > 0 ? 1 : 2); ++attempt, count *= 2) {
      const double guess = count * (floor > 0 ? floor * kSideSlack : 0.8 * trial.entrant.rate);
      if (const auto total = trials.highest_rate(pool, guess, kSidePrecision, count * floor))
        return *total / count;
    }
    return 0;
  }

  const PlanRequest& request_;
  Demand demand_;
  std::vector<const Entrant*> partners_;
  std::atomic<std::int64_t>& runs_;
  std::vector<Entrant> measured_;
  double lead_ = 0;  // the best hope of those
};

}  // namespace

std::vector<Entrant> race_side(const PlanRequest& request, const std::vector<Entrant>& entrants,
                               const std::vector<Entrant>& partners, std::atomic<std::int64_t>& runs) {
  const std::vector<std::span<const Entrant>> groups = by_platform(entrants);
  std::vector<std::vector<Entrant>> results(groups.size());
  parallel_for(groups.size(),
               [&](std::size_t i) { results[i] = SideRace(request, partners, runs).run(groups[i]); });
  std::vector<Entrant> measured;
  for (auto& result : results) std::ranges::move(result, std::back_inserter(measured));
  return measured;
}

}  // namespace servefit
