#pragma once

#include <vector>

#include "serving/calibration.h"

namespace servefit {

/// A family of adjustments, one for each combination of its facets' values, and how far each term is expected
/// to stray from no adjustment: the standard deviation of its log. A zero leaves the term alone.
struct PriorLevel {
  std::vector<Facet> facets;
  bool per_year = false;
  Terms spread{};
  /// It describes one set-up, not engines at large. Users' calibrations are made of these. A fit from scratch
  /// estimates them for each model too, so that a large group cannot bend what is shared, and then drops
  /// them.
  bool local = false;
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
