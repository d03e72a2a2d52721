// A fitted curve: a sum of up to three lattices, each a grid of log time over the logs of up to three sizes.
// Inside a lattice the value is multilinear. Below its first knot a size no longer matters, and past its last
// the time grows in proportion. The values never fall along an axis, so time never falls as work grows.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "tables/variant.h"

namespace servefit {

inline constexpr std::size_t kLatticeAxes = 3;
inline constexpr std::size_t kMaxLattices = 3;

using LatticePoint = std::array<double, kLatticeAxes>;

struct Lattice {
  /// Where a point lies: the index of its cell's first knot, and its share of the way along each axis.
  struct Cell {
    std::size_t first = 0;
    LatticePoint shares{};
    double excess = 0;  ///< log2 of the growth past the last knots
  };

  /// `sizes` names the axes for people. Knots are log2 of the sizes.
  Lattice(const char* sizes, std::vector<double> x, std::vector<double> y = {0}, std::vector<double> z = {0});

  Cell locate(const LatticePoint& sizes) const;

  const char* axes;
  std::array<std::vector<double>, kLatticeAxes> knots;
  std::array<std::size_t, kLatticeAxes> strides{};  ///< zero for an axis with one knot
  std::size_t size = 1;
};

/// The lattices of a family's curves. Their knots are part of the curve file's format.
std::span<const Lattice> lattices_of(KernelFamily family);

/// How much slower a kernel's memory traffic and arithmetic are than those that a curve was fitted to. A
/// curve is lent to another device or format by stretching the sizes, which leaves launch costs as they were.
struct Stretch {
  double weights = 1;  ///< reading weights, cache or state
  double compute = 1;
  double memory = 1;  ///< any other traffic
};

using CurveSizes = std::array<LatticePoint, kMaxLattices>;

/// The sizes of a shape on each lattice. A transfer's first size is `wire`, its time at the links' peak.
CurveSizes sizes_of(const Shape& shape, const Stretch& stretch, Seconds wire);

struct Curve {
  std::span<const Lattice> lattices;
  std::vector<float> values;  ///< log2 of microseconds, lattice after lattice, last axis fastest

  Seconds time_at(const CurveSizes& sizes) const;
};

}  // namespace servefit
