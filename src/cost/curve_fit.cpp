// Fitting has two stages. First a backbone: the sum, with weights that are not negative, of every product of
// distinct sizes. For a GEMM those are a launch, the weights (n k), the activations (m k, m n), the
// arithmetic (m n k) and the serial loop (k). Then Gauss-Newton steps move the knots away from the backbone,
// with a penalty on differences between neighbouring moves. Where there are no rows, a knot therefore keeps
// the efficiency of its nearest measured neighbours and the backbone's growth. Rows are reweighted so that
// outliers count linearly, and a pair of knots that falls along an axis is tied together.
#include "cost/curve_fit.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace servefit {
namespace {

constexpr std::size_t kCorners = 1U << kLatticeAxes;
constexpr int kBackboneSteps = 150;
constexpr std::size_t kBackboneSamples = 1500;
constexpr int kLatticeSteps = 10;
constexpr double kOutlier = 0.06;    // in log2 of time
constexpr double kSmoothness = 0.1;  // a pair of neighbours' weight, where a row has 1
constexpr double kTie = 1e4;

using Monomials = std::array<double, kCorners * kMaxLattices>;

void set_monomials(const Lattice& lattice, const LatticePoint& sizes, double* out) {
  for (std::size_t subset = 0; subset < kCorners; ++subset) {
    out[subset] = 1;
    for (std::size_t axis = 0; axis < kLatticeAxes; ++axis) {
      if ((subset >> axis & 1U) == 0) continue;
      out[subset] *=
          lattice.strides[axis] == 0 ? 0 : std::max(sizes[axis], std::exp2(lattice.knots[axis].front()));
    }
  }
}

/// Each weight is scaled by the mean error of the rows that it explains.
Monomials fit_backbone(std::span<const Lattice> lattices, const std::vector<CurveSample>& samples) {
  const std::size_t count = lattices.size() * kCorners;
  std::vector<Monomials> rows;  // over the measured time
  Monomials largest{};
  for (std::size_t i = 0; i < std::min(samples.size(), kBackboneSamples); ++i) {
    const CurveSample& sample = samples[i * 1'000'003 % samples.size()];
    Monomials& row = rows.emplace_back();
    for (std::size_t l = 0; l < lattices.size(); ++l)
      set_monomials(lattices[l], sample.sizes[l], &row[l * kCorners]);
    for (std::size_t j = 0; j < count; ++j) largest[j] = std::max(largest[j], row[j] /= to_us(sample.time));
  }
  Monomials weights{};
  for (std::size_t j = 0; j < count; ++j) weights[j] = largest[j] > 0 ? 0.3 / largest[j] : 0;
  for (int step = 0; step < kBackboneSteps; ++step) {
    Monomials pull{};
    Monomials total{};
    for (const Monomials& row : rows) {
      double ratio = 0;
      for (std::size_t j = 0; j < count; ++j) ratio += weights[j] * row[j];
      const double error = std::clamp(-std::log(ratio), -0.5, 0.5);
      for (std::size_t j = 0; j < count; ++j) {
        pull[j] += error * row[j] / ratio;
        total[j] += row[j] / ratio;
      }
    }
    for (std::size_t j = 0; j < count; ++j)
      weights[j] *= total[j] > 0 ? std::exp(1.5 * pull[j] / total[j]) : 1;
  }
  return weights;
}

class LatticeFit {
 public:
  LatticeFit(std::span<const Lattice> lattices, const std::vector<CurveSample>& samples)
      : lattices_(lattices) {
    const Monomials weights = fit_backbone(lattices, samples);
    for (std::size_t l = 0; l < lattices.size(); ++l) add_knots(lattices[l], &weights[l * kCorners]);
    values_ = backbone_;
    for (const CurveSample& sample : samples) {
      Row& row = rows_.emplace_back(Row{.target = std::log2(to_us(sample.time))});
      for (std::size_t l = 0; l < lattices.size(); ++l) row.cells[l] = lattices[l].locate(sample.sizes[l]);
    }
  }

  void step(double outlier) {
    const auto size = std::ssize(values_);
    normal_.setZero(size, size);
    pull_.setZero(size);
    normal_.diagonal().array() += lattices_.size() > 1 ? 0.3 : 1e-4;  // damping, where the sum is not linear
    for (const Row& row : rows_) add_row(row, outlier);
    for (const Edge& edge : edges_) {
      const double rise = values_[edge.high] - values_[edge.low];
      add_pair(edge, kSmoothness, backbone_[edge.high] - backbone_[edge.low] - rise);
      if (rise < 0) add_pair(edge, kTie, -rise);
    }
    const Eigen::VectorXd move = normal_.llt().solve(pull_);
    for (Eigen::Index i = 0; i < size; ++i) values_[i] += std::clamp(move[i], -1.5, 1.5);
  }

  /// The mean of the least monotone lattice above the values and the greatest one below them.
  std::vector<float> monotone_values() const {
    std::vector<double> above = values_;
    std::vector<double> below = values_;
    for (const Edge& edge : edges_) above[edge.high] = std::max(above[edge.high], above[edge.low]);
    for (std::size_t i = edges_.size(); i-- > 0;) {
      below[edges_[i].low] = std::min(below[edges_[i].low], below[edges_[i].high]);
    }
    std::vector<float> values;
    for (std::size_t i = 0; i < above.size(); ++i)
      values.push_back(static_cast<float>((above[i] + below[i]) / 2));
    return values;
  }

 private:
  struct Row {
    std::array<Lattice::Cell, kMaxLattices> cells;
    double target = 0;
  };
  struct Edge {
    Eigen::Index low = 0;
    Eigen::Index high = 0;
  };

  void add_knots(const Lattice& lattice, const double* weights) {
    for (std::size_t knot = 0; knot < lattice.size; ++knot) {
      const auto index = std::ssize(backbone_);
      LatticePoint sizes{};
      for (std::size_t axis = 0; axis < kLatticeAxes; ++axis) {
        const std::size_t stride = lattice.strides[axis];
        const std::size_t place = stride > 0 ? knot / stride % lattice.knots[axis].size() : 0;
        sizes[axis] = std::exp2(lattice.knots[axis][place]);
        if (place > 0) edges_.push_back({index - static_cast<Eigen::Index>(stride), index});
      }
      std::array<double, kCorners> terms{};
      set_monomials(lattice, sizes, terms.data());
      double time = 0.1;  // no kernel is quicker, in microseconds
      for (std::size_t j = 0; j < kCorners; ++j) time += weights[j] * terms[j];
      backbone_.push_back(std::log2(time));
    }
  }

  void add_row(const Row& row, double outlier) {
    std::array<Eigen::Index, kCorners * kMaxLattices> knots{};
    Monomials slopes{};
    std::size_t count = 0;
    std::size_t base = 0;
    double total = 0;
    for (std::size_t l = 0; l < lattices_.size(); base += lattices_[l++].size) {
      const Lattice::Cell& cell = row.cells[l];
      const std::size_t first = count;
      double value = cell.excess;
      for (std::size_t corner = 0; corner < kCorners; ++corner) {
        std::size_t knot = base + cell.first;
        double share = 1;
        for (std::size_t axis = 0; axis < kLatticeAxes; ++axis) {
          const bool high = (corner >> axis & 1U) != 0;
          knot += high ? lattices_[l].strides[axis] : 0;
          share *= high ? cell.shares[axis] : 1 - cell.shares[axis];
        }
        if (share == 0) continue;
        value += share * values_[knot];
        knots[count] = static_cast<Eigen::Index>(knot);
        slopes[count++] = share;
      }
      const double time = std::exp2(value);
      for (std::size_t j = first; j < count; ++j) slopes[j] *= time;
      total += time;
    }
    const double error = row.target - std::log2(total);
    const double weight = outlier / std::max(outlier, std::abs(error)) / total;
    for (std::size_t i = 0; i < count; ++i) {
      pull_[knots[i]] += weight * slopes[i] * error;
      const double scaled = weight * slopes[i] / total;
      for (std::size_t j = 0; j < count; ++j) normal_(knots[j], knots[i]) += scaled * slopes[j];
    }
  }

  void add_pair(const Edge& edge, double weight, double wanted_change) {
    normal_(edge.low, edge.low) += weight;
    normal_(edge.high, edge.high) += weight;
    normal_(edge.low, edge.high) -= weight;
    normal_(edge.high, edge.low) -= weight;
    pull_[edge.high] += weight * wanted_change;
    pull_[edge.low] -= weight * wanted_change;
  }

  std::span<const Lattice> lattices_;
  std::vector<Row> rows_;
  std::vector<Edge> edges_;  // by their high knot, so a pass in order carries a maximum all the way
  std::vector<double> backbone_;
  std::vector<double> values_;
  Eigen::MatrixXd normal_;
  Eigen::VectorXd pull_;
};

}  // namespace

Curve fit_curve(std::span<const Lattice> lattices, const std::vector<CurveSample>& samples) {
  LatticeFit fit(lattices, samples);
  for (int step = 0; step < kLatticeSteps; ++step) fit.step(step == 0 ? 4 * kOutlier : kOutlier);
  return {lattices, fit.monotone_values()};
}

}  // namespace servefit
