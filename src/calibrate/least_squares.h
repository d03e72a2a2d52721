#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace servefit {

/// One observation of a linear model: the sum of slope x unknown should be `target`, within `noise`.
struct Observation {
  std::vector<std::pair<std::size_t, double>> slopes;
  double target = 0;
  double noise = 1;
  double weight = 1;
};

/// The most probable unknowns, each with a normal prior of mean 0 and the given spread. The noise has heavy
/// tails, so that a few wild observations do not steer the result. The search begins at `start`.
std::vector<double> robust_ridge(const std::vector<Observation>& observations,
                                 const std::vector<double>& spreads, std::vector<double> start);

}  // namespace servefit
