#pragma once

#include <vector>

#include "serving/calibration.h"

namespace servefit {

/// A family of adjustments, one for each combination of its facets' values, and how far each term is expected
/// to stray from no adjustment: the standard deviation of its log. A zero leaves the term alone.
struct PriorLevel {
  enum class Role : std::uint8_t {
    shared,    ///< what engines, generations and architectures do at large: the built-in calibration
    nuisance,  ///< fitted with those for each model and then dropped, so that one group cannot bend them
    local,     ///< how one set-up differs from a calibration: what a user's few runs adjust
  };
  /// How it depends on the engine's release: not at all, steadily, or piecewise-linearly in its date.
  enum class Trend : std::uint8_t { none, per_year, by_release };
  Role role;
  std::vector<Facet> facets;
  Terms spread{};
  Trend trend = Trend::none;
};

const std::vector<PriorLevel>& prior_levels();

/// The noise of one row, as the standard deviation of its log.
struct RowNoise {
  double ttft;
  double tpot;
};
inline constexpr RowNoise kAggregatedNoise{0.2, 0.05};
inline constexpr RowNoise kDisaggregatedNoise{0.5, 0.07};
/// The share of that noise in TPOT which is left once a set-up has its own adjustments.
inline constexpr double kLocalTpotNoise = 0.5;

}  // namespace servefit
