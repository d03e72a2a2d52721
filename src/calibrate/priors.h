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
  Role role;
  std::vector<Facet> facets;
  Terms spread{};
  bool per_year = false;
};

const std::vector<PriorLevel>& prior_levels();

/// The noise of one row, as the standard deviation of its log.
struct RowNoise {
  double ttft;
  double tpot;
};
inline constexpr RowNoise kAggregatedNoise{0.2, 0.05};
inline constexpr RowNoise kDisaggregatedNoise{0.7, 0.07};

}  // namespace servefit
