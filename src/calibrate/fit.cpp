// A run's log terms are sums of unknowns, one from each prior level that applies to it. Gauss-Newton finds
// the most probable unknowns given the logs of measured over predicted latency. Slopes come from the
// steady-state approximation by finite differences, which is cheap enough to refit for every left-out fold.
#include "calibrate/fit.h"

#include <cmath>
#include <map>

#include "base/parallel.h"
#include "calibrate/least_squares.h"
#include "calibrate/priors.h"

namespace servefit {
namespace {

constexpr int kNewtonSteps = 5;
constexpr double kNudge = 0.02;
constexpr double kLongestStep = 0.8;
// Rows of a group repeat each other's errors: beyond this many, more rows count as their square root.
constexpr double kIndependentRows = 20;

// The unknowns: one for each term of each adjustment that some row belongs to.
class Unknowns {
 public:
  struct Use {
    std::size_t unknown;
    std::size_t term;
    double factor;
  };

  explicit Unknowns(ProfileFitter::Goal goal) : shared_(goal == ProfileFitter::Goal::shared) {}

  std::vector<Use> uses_of(const Replay& replay, double age) {
    std::vector<Use> uses;
    for (const PriorLevel& level : prior_levels()) {
      if (shared_ == (level.role == PriorLevel::Role::local)) continue;
      Facets scope;
      for (const Facet facet : level.facets)
        scope.at(static_cast<std::size_t>(facet)) = replay.facets().at(static_cast<std::size_t>(facet));
      const std::string model = level.role == PriorLevel::Role::nuisance ? replay.run.model : "";

      if (level.trend != PriorLevel::Trend::by_release) {
        add_uses({&level, scope, model, {}}, age, uses);
        continue;
      }
      const double below = std::floor(age / kReleaseSpan) * kReleaseSpan;
      for (const double knot : {below, below + kReleaseSpan})
        add_uses({&level, scope, model, knot}, age, uses);
    }
    return uses;
  }

  void add_adjustments(const std::vector<double>& values, Calibration& calibration) const {
    for (const auto& [block, first] : blocks_) {
      const PriorLevel* level = block.level;
      if (level->role == PriorLevel::Role::nuisance) continue;
      Adjustment& adjustment = calibration.adjustments.emplace_back(block.adjustment());
      std::size_t unknown = first;
      for (std::size_t term = 0; term < kTermCount; ++term) {
        if (level->spread[term] > 0) adjustment.logs[term] = values[unknown++];
      }
    }
  }

  std::vector<double> spreads;

 private:
  // One adjustment's worth of unknowns.
  struct Block {
    const PriorLevel* level;
    Facets scope;
    std::string model;
    std::optional<double> around_age;

    Adjustment adjustment() const { return {scope, level->trend == PriorLevel::Trend::per_year, around_age}; }
    bool operator<(const Block& other) const {
      return std::tie(level, scope, model, around_age) <
             std::tie(other.level, other.scope, other.model, other.around_age);
    }
  };

  void add_uses(const Block& block, double age, std::vector<Use>& uses) {
    const double weight = block.adjustment().weight(age);
    if (weight == 0) return;
    const auto [known, fresh] = blocks_.try_emplace(block, spreads.size());
    std::size_t unknown = known->second;
    for (std::size_t term = 0; term < kTermCount; ++term) {
      if (block.level->spread[term] == 0) continue;
      if (fresh) spreads.push_back(block.level->spread[term]);
      uses.push_back({unknown++, term, weight});
    }
  }

  bool shared_;
  std::map<Block, std::size_t> blocks_;  ///< to the first of each block's unknowns
};

struct FittedRow {
  std::size_t row;
  Terms base;
  std::vector<Unknowns::Use> uses;
  RowNoise noise;
  double weight = 1;
};

// The row's TTFT and TPOT as linear observations around the present values. One that is unknown has no
// slopes.
std::array<Observation, 2> linearise(const ProfileFitter& fitter, const Measurement& run,
                                     const FittedRow& row, const std::vector<double>& values) {
  Terms terms = row.base;
  std::array<bool, kTermCount> free{};
  for (const auto& use : row.uses) {
    terms[use.term] += use.factor * values[use.unknown];
    free[use.term] = true;
  }
  const Latencies here = fitter.predict(row.row, terms);
  std::array<Latencies, kTermCount> nudged;
  for (std::size_t term = 0; term < kTermCount; ++term) {
    Terms other = terms;
    other[term] += kNudge;
    nudged[term] = free[term] ? fitter.predict(row.row, other) : here;
  }
  const auto observe = [&](Seconds Latencies::*latency, std::optional<Seconds> measured, double noise) {
    if (!measured || (here.*latency).value <= 0) return Observation{};
    Observation observation{
        .target = std::log(*measured / here.*latency), .noise = noise, .weight = row.weight};
    for (const auto& use : row.uses) {
      const double slope = use.factor * std::log(nudged[use.term].*latency / here.*latency) / kNudge;
      if (std::abs(slope) < 1e-4) continue;
      observation.slopes.emplace_back(use.unknown, slope);
      observation.target += slope * values[use.unknown];
    }
    return observation;
  };
  return {observe(&Latencies::ttft, run.ttft, row.noise.ttft),
          observe(&Latencies::tpot, run.tpot, row.noise.tpot)};
}

}  // namespace

ProfileFitter::ProfileFitter(const std::vector<Replay>& replays, const Calibration& reference,
                             const Progress& progress)
    : replays_(replays), ratios_(replays.size()) {
  anchor(reference, progress);
}

void ProfileFitter::anchor(const Calibration& reference, const Progress& progress) {
  simulated_ = simulate_all(
      replays_, [&](std::size_t row) { return replays_[row].terms(reference); }, progress);
  for (std::size_t row = 0; row < replays_.size(); ++row) {
    if (!replays_[row].fault.empty()) continue;
    const Latencies rough = replays_[row].approximated(replays_[row].terms(reference));
    ratios_[row] = {simulated_[row].ttft / rough.ttft,
                    rough.tpot.value > 0 ? simulated_[row].tpot / rough.tpot : 0};
  }
}

bool ProfileFitter::usable(std::size_t row) const {
  const Replay& replay = replays_[row];
  return replay.fault.empty() && !replay.run.old_engine && (replay.run.ttft || replay.run.tpot);
}

Latencies ProfileFitter::predict(std::size_t row, const Terms& terms) const {
  const Latencies rough = replays_[row].approximated(terms);
  return {rough.ttft * ratios_[row][0], rough.tpot * ratios_[row][1]};
}

Calibration ProfileFitter::fit(const Calibration& start, Goal goal,
                               const std::vector<std::size_t>& rows) const {
  Unknowns unknowns(goal);
  std::vector<FittedRow> fitted;
  std::map<std::string, double> group_sizes;
  for (const std::size_t row : rows) {
    if (!usable(row)) continue;
    const Replay& replay = replays_[row];
    RowNoise noise = replay.run.disaggregated() ? kDisaggregatedNoise : kAggregatedNoise;
    if (goal == Goal::local) noise.tpot *= kLocalTpotNoise;
    fitted.push_back(
        {row, replay.terms(start), unknowns.uses_of(replay, start.age_of(replay.release)), noise});
    ++group_sizes[replay.run.group()];
  }
  for (FittedRow& row : fitted)
    row.weight = std::min(1.0, std::sqrt(kIndependentRows / group_sizes[replays_[row.row].run.group()]));

  std::vector<double> values(unknowns.spreads.size());
  std::vector<Observation> observations(2 * fitted.size());
  for (int step = 0; step < kNewtonSteps && !fitted.empty(); ++step) {
    parallel_for(fitted.size(), [&](std::size_t i) {
      std::ranges::move(linearise(*this, replays_[fitted[i].row].run, fitted[i], values),
                        &observations[2 * i]);
    });
    const std::vector<double> next = robust_ridge(observations, unknowns.spreads, values);
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] += std::clamp(next[i] - values[i], -kLongestStep, kLongestStep);
  }
  Calibration result = start;
  unknowns.add_adjustments(values, result);
  return result;
}

}  // namespace servefit
