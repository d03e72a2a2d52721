#include "calibrate/scores.h"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace servefit {
namespace {

constexpr double kDistinctTpot = 1.1;
constexpr std::size_t kLeastRowsForBand = 20;

// The members that hold one of the two latencies.
struct LatencyFields {
  std::optional<Seconds> Measurement::*measured;
  Seconds Latencies::*predicted;
  ErrorBand ErrorBands::*band;
};
constexpr LatencyFields kTtftFields{&Measurement::ttft, &Latencies::ttft, &ErrorBands::ttft};
constexpr LatencyFields kTpotFields{&Measurement::tpot, &Latencies::tpot, &ErrorBands::tpot};

// Calls visit(measured / predicted, band) for each row that counts and has both.
template <class Visit>
void for_each_ratio(const Scorecard& card, const RowFilter& counts, const LatencyFields& fields,
                    Visit visit) {
  for (std::size_t i = 0; i < card.replays.size(); ++i) {
    const Replay& replay = card.replays[i];
    const std::optional<Seconds>& measured = replay.run.*fields.measured;
    const Seconds predicted = card.predictions[i].mean.*fields.predicted;
    if (measured && predicted > Seconds{} && counts(replay.run))
      visit(*measured / predicted, card.predictions[i].bands.*fields.band);
  }
}

ErrorScore error_score(const Scorecard& card, const RowFilter& counts, const LatencyFields& fields) {
  std::vector<double> errors;
  double inside = 0;
  for_each_ratio(card, counts, fields, [&](double ratio, const ErrorBand& band) {
    errors.push_back(1 / ratio - 1);
    inside += ratio >= band.low && ratio <= band.high ? 1 : 0;
  });
  if (errors.empty()) return {};
  const double bias = percentile(errors, 50);
  for (double& error : errors) error = std::abs(error);
  const Spread spread = spread_of(errors);
  return {spread.count, spread.p50, spread.mean,
          spread.p90,   bias,       inside / static_cast<double>(spread.count)};
}

std::string layout_key(const Measurement& run) {
  std::string key;
  for (const WorkerSpec& pool : run.pools) key += fmt::format("{} x {};", pool.count, describe(pool.layout));
  return key;
}

}  // namespace

Score Scorecard::score(const RowFilter& counts) const {
  Score result{.ttft = error_score(*this, counts, kTtftFields),
               .tpot = error_score(*this, counts, kTpotFields)};
  for (const Replay& replay : replays) {
    if (!counts(replay.run)) continue;
    ++result.rows;
    result.answered += replay.fault.empty() ? 1 : 0;
  }
  return result;
}

RankingScore Scorecard::ranking(const RowFilter& counts) const {
  struct Entry {
    std::string layout;
    Seconds measured;
    Seconds predicted;
  };
  std::map<std::string, std::vector<Entry>> contests;
  for (std::size_t i = 0; i < replays.size(); ++i) {
    const Measurement& run = replays[i].run;
    if (!replays[i].fault.empty() || !run.tpot || !counts(run)) continue;
    const std::string key =
        fmt::format("{} {} {} {} {} {}", run.group(), run.weights ? name_of(*run.weights) : "", run.load.isl,
                    run.load.osl, run.load.clients, run.load.requests_per_s);
    contests[key].push_back({layout_key(run), *run.tpot, predictions[i].mean.tpot});
  }
  RankingScore result;
  for (const auto& [key, entries] : contests) {
    for (const Entry& slow : entries) {
      for (const Entry& fast : entries) {
        if (slow.measured <= fast.measured * kDistinctTpot || slow.layout == fast.layout) continue;
        ++result.pairs;
        result.ordered += slow.predicted > fast.predicted ? 1 : 0;
      }
    }
  }
  return result;
}

ErrorBands Scorecard::bands(const RowFilter& counts, const ErrorBands& fallback) const {
  ErrorBands result = fallback;
  for (const LatencyFields& fields : {kTtftFields, kTpotFields}) {
    std::vector<double> ratios;
    for_each_ratio(*this, counts, fields,
                   [&](double ratio, const ErrorBand& /*band*/) { ratios.push_back(ratio); });
    if (ratios.size() < kLeastRowsForBand) continue;
    result.*fields.band = {std::clamp(percentile(ratios, 10), 1e-3, 1.0),
                           std::clamp(percentile(ratios, 90), 1.0, 1e3)};
  }
  return result;
}

}  // namespace servefit
