// Finding a fleet's highest rate takes several simulations, but showing that it cannot beat the leader takes
// one, which stops at the first miss too many. So only the first few finalists are measured, and the rest
// challenge the leader. They do so in heats of a fixed size, and the leader changes only between heats: the
// result does not depend on the number of threads.
#include "plan/race.h"

#include "base/parallel.h"
#include "plan/budget.h"

namespace servefit {
namespace {

constexpr std::size_t kHeat = 4;
// Layouts that are measured whether or not they win.
constexpr std::size_t kMeasuredLayouts = 2;
constexpr std::size_t kMostChallengers = 128;
constexpr int kMostTuningRounds = 6;

// Moves the first finalist of each layout, up to `most`, out of `finalists`.
std::vector<Finalist> take_distinct(std::vector<Finalist>& finalists, std::size_t most) {
  std::vector<Finalist> taken;
  for (auto next = finalists.begin(); next != finalists.end() && taken.size() < most;) {
    if (std::ranges::any_of(taken,
                            [&](const Finalist& other) { return same_layouts(other.fleet, next->fleet); })) {
      ++next;
      continue;
    }
    taken.push_back(std::move(*next));
    next = finalists.erase(next);
  }
  return taken;
}

class Race {
 public:
  explicit Race(const Trials& trials) : trials_(trials) {}

  double lead() const { return finishers_.empty() ? 0 : finishers_.front().hope; }
  const std::vector<Finisher>& finishers() const { return finishers_; }

  /// True if the lead changed.
  bool heat(std::span<const Finalist> finalists, bool challenge) {
    const double before = lead();
    std::vector<std::optional<Finisher>> results(finalists.size());
    parallel_for(finalists.size(), [&](std::size_t i) {
      results[i] = measure_finalist(trials_, finalists[i], kRacePrecision, challenge ? before : 0);
    });
    for (auto& result : results) {
      if (result) add(std::move(*result));
    }
    return lead() > before;
  }

  /// `finalists` are in order of their hope.
  void challenge(std::span<const Finalist> finalists) {
    while (!finalists.empty() && finalists.front().hope * kHopeTolerance > lead()) {
      const std::size_t size = std::min(kHeat, finalists.size());
      heat(finalists.first(size), true);
      finalists = finalists.subspan(size);
    }
  }

  void tune() {
    for (int round = 0; round < kMostTuningRounds && !finishers_.empty(); ++round) {
      if (!heat(variants_of(trials_.request(), finishers_.front()), true)) break;
    }
  }

  /// `finalists` are in order of their hope. If there is a leader already, they only challenge it.
  void run(std::vector<Finalist> finalists) {
    const double before = lead();
    if (before == 0) heat(take_distinct(finalists, kMeasuredLayouts), false);
    // Each layout challenges once before any does so with a second token budget.
    challenge(take_distinct(finalists, kMostChallengers / 2));
    challenge(std::span(finalists).first(std::min(finalists.size(), kMostChallengers)));
    if (lead() > before) tune();
  }

  void add(Finisher finisher) {
    const auto twin = std::ranges::find_if(
        finishers_, [&](const Finisher& f) { return same_layouts(f.fleet, finisher.fleet); });
    if (twin != finishers_.end() && twin->hope >= finisher.hope) return;
    if (twin != finishers_.end()) finishers_.erase(twin);
    const auto place =
        std::ranges::find_if(finishers_, [&](const Finisher& f) { return f.hope < finisher.hope; });
    finishers_.insert(place, std::move(finisher));
  }

 private:
  const Trials& trials_;
  std::vector<Finisher> finishers_;
};

// Every layout has a race of its own.
void race_each_layout(const Trials& trials, std::vector<Finalist> finalists, Race& overall) {
  const std::vector<Finalist> firsts = take_distinct(finalists, finalists.size());
  std::vector<std::vector<Finisher>> results(firsts.size());
  parallel_for(firsts.size(), [&](std::size_t i) {
    Race own(trials);
    own.heat({&firsts[i], 1}, false);
    for (const Finalist& other : finalists) {
      if (same_layouts(other.fleet, firsts[i].fleet)) own.heat({&other, 1}, true);
    }
    own.tune();
    results[i] = own.finishers();
  });
  for (auto& result : results) {
    if (!result.empty()) overall.add(std::move(result.front()));
  }
}

}  // namespace

std::optional<Finisher> measure_finalist(const Trials& trials, Finalist finalist, double precision,
                                         double to_beat) {
  const PlanRequest& request = trials.request();
  if (request.rate) {
    auto fleet = trials.fewest_workers(finalist.fleet, *request.rate, to_beat > 0 ? 1 / to_beat : 1e300);
    if (!fleet) return {};
    finalist.fleet = std::move(*fleet);
    finalist.rate = *request.rate;
  } else {
    const double floor = to_beat * (1 + precision) / merit(request, size_of(finalist.fleet), 1);
    const auto rate =
        trials.highest_rate(finalist.fleet, floor > 0 ? floor : finalist.rate, precision, floor);
    if (!rate) return {};
    finalist.rate = *rate;
  }
  finalist.hope = merit(request, size_of(finalist.fleet), finalist.rate);
  return finalist;
}

std::vector<Finisher> race(const Trials& trials, std::vector<Finalist> finalists) {
  std::ranges::stable_sort(finalists, std::greater{}, &Finalist::hope);
  Race overall(trials);
  if (trials.demand().exhaustive) {
    race_each_layout(trials, std::move(finalists), overall);
    return overall.finishers();
  }
  const auto outsiders =
      std::stable_partition(finalists.begin(), finalists.end(), [](const Finalist& f) { return !f.outside; });
  overall.run({finalists.begin(), outsiders});
  overall.run({outsiders, finalists.end()});
  return overall.finishers();
}

}  // namespace servefit
