// Iteratively reweighted least squares on the pseudo-Huber loss, which is convex: quadratic within the noise
// and linear beyond it.
#include "calibrate/least_squares.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace servefit {

std::vector<double> robust_ridge(const std::vector<Observation>& observations,
                                 const std::vector<double>& spreads, std::vector<double> start) {
  constexpr int rounds = 4;
  const auto size = static_cast<Eigen::Index>(spreads.size());
  Eigen::Map<Eigen::VectorXd> unknowns(start.data(), size);
  Eigen::MatrixXd normal(size, size);
  Eigen::VectorXd pull(size);
  for (int round = 0; round < rounds; ++round) {
    normal.setZero();
    normal.diagonal() = Eigen::Map<const Eigen::ArrayXd>(spreads.data(), size).square().inverse();
    pull.setZero();
    for (const Observation& observation : observations) {
      double miss = observation.target;
      for (const auto& [i, slope] : observation.slopes) miss -= slope * start[i];
      const double weight = observation.weight / (observation.noise * std::hypot(observation.noise, miss));
      for (auto one = observation.slopes.begin(); one != observation.slopes.end(); ++one) {
        const double weighted = weight * one->second;
        pull.data()[one->first] += weighted * observation.target;
        for (auto other = one; other != observation.slopes.end(); ++other) {
          const auto [column, row] = std::minmax(one->first, other->first);
          normal.data()[column * spreads.size() + row] += weighted * other->second;
        }
      }
    }
    unknowns = Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>>(normal).solve(pull);
  }
  return start;
}

}  // namespace servefit
