#include "calibrate/folds.h"

#include <fmt/core.h>

#include <atomic>
#include <bit>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "base/error.h"
#include "base/parallel.h"
#include "calibrate/fit.h"
#include "serving/interval.h"

namespace servefit {
namespace {

using Goal = ProfileFitter::Goal;
using Rows = std::vector<std::size_t>;

constexpr std::size_t kMostLocalFolds = 10;

Rows all_rows(std::size_t count) {
  Rows rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

// `fold` is in rising order.
Rows rows_outside(const Rows& fold, std::size_t count) {
  Rows rows;
  std::ranges::set_difference(all_rows(count), fold, std::back_inserter(rows));
  return rows;
}

std::string fold_name(const Measurement& run, LeaveOut leave_out) {
  return leave_out == LeaveOut::group ? run.group() : run.model;
}

std::vector<Rows> folds_of(const std::vector<Replay>& replays, LeaveOut leave_out) {
  std::map<std::string, Rows> named;
  for (std::size_t i = 0; i < replays.size(); ++i) named[fold_name(replays[i].run, leave_out)].push_back(i);
  std::vector<Rows> folds;
  folds.reserve(named.size());
  for (auto& [name, rows] : named) folds.push_back(std::move(rows));
  return folds;
}

// Calls fit(fold) for each fold on all cores, and gives each row the terms of its fold's fit.
template <class Fit>
std::vector<Terms> terms_by_fold(const std::vector<Replay>& replays, const std::vector<Rows>& folds,
                                 const Progress& progress, Fit fit) {
  std::vector<Terms> terms(replays.size());
  std::atomic<std::size_t> done;
  parallel_for(folds.size(), [&](std::size_t i) {
    const Calibration fitted = fit(folds[i]);
    for (const std::size_t row : folds[i]) {
      if (replays[row].fault.empty()) terms[row] = replays[row].terms(fitted);
    }
    if (progress) progress("Fitting folds", static_cast<double>(++done) / static_cast<double>(folds.size()));
  });
  return terms;
}

// Bands are those of `calibration`, widened for what its measured range lacks.
Scorecard scorecard_of(std::vector<Replay> replays, const std::vector<Latencies>& means,
                       const Calibration& calibration) {
  Scorecard card{std::move(replays), std::vector<Prediction>(means.size())};
  for (std::size_t i = 0; i < means.size(); ++i) {
    const Replay& replay = card.replays[i];
    if (replay.fault.empty())
      card.predictions[i] = {means[i],
                             confidence_of(replay.fleet, replay.longest_prompt(), calibration).bands};
  }
  return card;
}

Scorecard simulate_with(std::vector<Replay> replays, const std::vector<Terms>& terms,
                        const Calibration& calibration, const Progress& progress) {
  const auto means = simulate_all(
      replays, [&](std::size_t row) { return terms[row]; }, progress);
  return scorecard_of(std::move(replays), means, calibration);
}

// Usable rows as a user would choose them, by their settings alone: one from each band of load, and among
// those a different worker size each time.
Rows shots_of(const std::vector<Replay>& replays, const ProfileFitter& fitter, Rows rows, std::size_t shots) {
  std::erase_if(rows, [&](std::size_t row) { return !fitter.usable(row); });
  if (rows.size() <= shots) return rows;
  std::ranges::stable_sort(rows, {}, [&](std::size_t row) { return replays[row].run.load.clients; });
  Rows chosen;
  for (std::size_t i = 0; i < shots; ++i) {
    Rows band(rows.data() + i * rows.size() / shots, rows.data() + (i + 1) * rows.size() / shots);
    std::ranges::stable_sort(band, {},
                             [&](std::size_t row) { return replays[row].run.pools.back().layout.gpus(); });
    const double place = std::fmod(0.5 + static_cast<double>(i) / std::numbers::phi, 1.0);
    chosen.push_back(band[static_cast<std::size_t>(place * static_cast<double>(band.size()))]);
  }
  return chosen;
}

void widen_range(MeasuredRange& range, const std::vector<Replay>& replays, const ProfileFitter& fitter,
                 std::size_t least_rows) {
  for (const auto& [facet, known] :
       {std::pair{Facet::generation, &range.generations}, std::pair{Facet::attention, &range.attention}}) {
    std::map<std::string, std::size_t> counts;
    for (std::size_t i = 0; i < replays.size(); ++i) {
      if (fitter.usable(i)) ++counts[replays[i].facets().at(static_cast<std::size_t>(facet))];
    }
    for (const auto& [value, count] : counts) {
      if (count >= least_rows && std::ranges::find(*known, value) == known->end()) known->push_back(value);
    }
  }
  for (std::size_t i = 0; i < replays.size(); ++i) {
    if (!fitter.usable(i)) continue;
    const auto prompt = static_cast<int>(std::bit_ceil(static_cast<unsigned>(replays[i].longest_prompt())));
    range.longest_prompt = std::max(range.longest_prompt, prompt);
    for (const Worker& pool : replays[i].fleet.pools) {
      range.widest_tp = std::max(range.widest_tp, pool.layout.tp);
      range.pipeline = range.pipeline || pool.layout.pp > 1;
    }
  }
}

Rows usable_rows(const ProfileFitter& fitter, std::size_t count) {
  Rows rows = all_rows(count);
  std::erase_if(rows, [&](std::size_t row) { return !fitter.usable(row); });
  if (rows.empty())
    throw InputError("no row can be fitted; each needs ttft_ms or tpot_ms, and no old_engine flag");
  return rows;
}

// Sets the bands of `calibration` from the errors of the rows that count, all left out of their fits.
void measure_bands(Calibration& calibration, const Scorecard& card, const RowFilter& counts) {
  for (const bool split : {false, true}) {
    ErrorBands& bands = split ? calibration.disaggregated : calibration.aggregated;
    bands = card.bands(
        [&](const Measurement& run) {
          return !run.old_engine && run.disaggregated() == split && counts(run);
        },
        bands);
  }
}

// Fits twice: the second time with the simulations redone near the first result.
Calibration fit_closely(ProfileFitter& fitter, const Calibration& start, Goal goal, const Rows& rows,
                        const Progress& progress) {
  fitter.anchor(fitter.fit(start, goal, rows), progress);
  return fitter.fit(start, goal, rows);
}

}  // namespace

Scorecard predict_runs(std::vector<Replay> replays, const Calibration& calibration,
                       const Progress& progress) {
  const auto means = simulate_all(
      replays, [&](std::size_t row) { return replays[row].terms(calibration); }, progress);
  return scorecard_of(std::move(replays), means, calibration);
}

Scorecard predict_left_out(std::vector<Replay> replays, LeaveOut leave_out, int shots,
                           const Progress& progress) {
  const std::size_t count = replays.size();
  const std::vector<Rows> folds = folds_of(replays, leave_out);
  // Anchored at the priors, so that nothing of a fold's measurements reaches its fit.
  const ProfileFitter fitter(replays, {}, progress);
  usable_rows(fitter, count);

  std::vector<char> spent(count);
  const auto terms = terms_by_fold(replays, folds, progress, [&](const Rows& fold) {
    const Calibration fitted = fitter.fit({}, Goal::shared, rows_outside(fold, count));
    std::vector<Replay> shown;
    for (const std::size_t row : shots_of(replays, fitter, fold, static_cast<std::size_t>(shots))) {
      spent[row] = 1;
      shown.push_back(replays[row]);
    }
    ProfileFitter local(shown, fitted, {});
    return fit_closely(local, fitted, Goal::local, all_rows(shown.size()), {});
  });
  const auto means = simulate_all(
      replays, [&](std::size_t row) { return terms[row]; }, progress);

  const Calibration builtin = load_calibration({});
  Scorecard card;
  for (std::size_t i = 0; i < count; ++i) {
    if (spent[i] != 0) continue;
    card.replays.push_back(replays[i]);
    card.predictions.push_back({means[i]});
  }
  for (const Rows& fold : folds_of(card.replays, leave_out)) {
    const std::string name = fold_name(card.replays[fold.front()].run, leave_out);
    Calibration others = builtin;
    measure_bands(others, card, [&](const Measurement& run) { return fold_name(run, leave_out) != name; });
    for (const std::size_t row : fold) {
      const Replay& replay = card.replays[row];
      if (replay.fault.empty())
        card.predictions[row].bands = confidence_of(replay.fleet, replay.longest_prompt(), others).bands;
    }
  }
  return card;
}

CalibrationResult calibrate_locally(const std::vector<Replay>& replays, const Calibration& start,
                                    const Progress& progress) {
  const std::size_t count = replays.size();
  ProfileFitter fitter(replays, start, progress);
  const Rows rows = usable_rows(fitter, count);
  CalibrationResult result{.before = scorecard_of(replays, fitter.simulated(), start)};

  if (rows.size() > 1) {
    std::vector<Rows> folds(std::min(rows.size(), kMostLocalFolds));
    for (std::size_t i = 0; i < count; ++i) folds[i % folds.size()].push_back(i);
    const auto terms = terms_by_fold(replays, folds, progress, [&](const Rows& fold) {
      return fitter.fit(start, Goal::local, rows_outside(fold, count));
    });
    result.after = simulate_with(replays, terms, start, progress);
    result.left_out =
        folds.size() == count ? "each run in turn" : fmt::format("each of {} folds in turn", folds.size());
  }
  result.calibration = fit_closely(fitter, start, Goal::local, rows, progress);
  widen_range(result.calibration.range, replays, fitter, 1);
  return result;
}

CalibrationResult calibrate_afresh(const std::vector<Replay>& replays, const Progress& progress) {
  // A device generation or architecture counts as measured from this many rows.
  constexpr std::size_t least_rows = 5;
  const Calibration builtin = load_calibration({});
  ProfileFitter fitter(replays, {}, progress);
  CalibrationResult result{.before = scorecard_of(replays, fitter.simulated(), builtin),
                           .left_out = "each model, device and engine in turn"};
  result.calibration = fit_closely(fitter, {}, Goal::shared, usable_rows(fitter, replays.size()), progress);
  widen_range(result.calibration.range, replays, fitter, least_rows);
  result.after = predict_left_out(replays, LeaveOut::group, 0, progress);
  result.calibration.aggregated = builtin.aggregated;
  result.calibration.disaggregated = builtin.disaggregated;
  measure_bands(result.calibration, result.after, [](const Measurement& /*run*/) { return true; });
  return result;
}

}  // namespace servefit
