#include "cost/curve.h"

#include <algorithm>
#include <cmath>

namespace servefit {

Lattice::Lattice(const char* sizes, std::vector<double> x, std::vector<double> y, std::vector<double> z)
    : axes(sizes), knots{std::move(x), std::move(y), std::move(z)} {
  for (std::size_t axis = kLatticeAxes; axis-- > 0;) {
    strides[axis] = knots[axis].size() > 1 ? size : 0;
    size *= knots[axis].size();
  }
}

Lattice::Cell Lattice::locate(const LatticePoint& sizes) const {
  Cell cell;
  for (std::size_t axis = 0; axis < kLatticeAxes; ++axis) {
    if (strides[axis] == 0 || !(sizes[axis] > 1)) continue;
    const std::vector<double>& at = knots[axis];
    const double wanted = std::log2(sizes[axis]);
    const double inside = std::clamp(wanted, at.front(), at.back());
    std::size_t low = 0;
    for (std::size_t knot = 1; knot + 1 < at.size(); ++knot) low += at[knot] <= inside ? 1 : 0;
    cell.first += low * strides[axis];
    cell.shares[axis] = (inside - at[low]) / (at[low + 1] - at[low]);
    cell.excess += std::max(0.0, wanted - inside);
  }
  return cell;
}

Seconds Curve::time_at(const CurveSizes& sizes) const {
  const auto mix = [](double a, double b, double share) { return a + share * (b - a); };
  double total = 0;
  const float* base = values.data();
  for (std::size_t index = 0; index < lattices.size(); ++index) {
    const Lattice& lattice = lattices[index];
    const Lattice::Cell cell = lattice.locate(sizes[index]);
    const auto line = [&](const float* at) { return mix(at[0], at[lattice.strides[2]], cell.shares[2]); };
    const auto plane = [&](const float* at) {
      return mix(line(at), line(at + lattice.strides[1]), cell.shares[1]);
    };
    const float* corner = base + cell.first;
    total += std::exp2(mix(plane(corner), plane(corner + lattice.strides[0]), cell.shares[0]) + cell.excess);
    base += lattice.size;
  }
  return microseconds(total);
}

}  // namespace servefit
