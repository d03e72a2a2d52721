// Piecewise-linear functions on fixed knots. A knot is found from the bits of the argument, with no search.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace servefit {

/// Knots from 1 upward, 2^Bits of them evenly spaced in each doubling.
template <int Bits, int Count>
struct Knots {
  static constexpr int kCount = Count;

  static double at(int i) { return std::bit_cast<double>(static_cast<std::uint64_t>(i + kFirst) << kShift); }

  /// The segment that holds x. The first and last segments extend outward.
  static int segment(double x) {
    const auto index = static_cast<int>(std::bit_cast<std::uint64_t>(std::max(x, 1.0)) >> kShift) - kFirst;
    return std::min(index, Count - 2);
  }

  /// How far x lies along segment i; 0 below the first knot.
  static double along(int i, double x) { return (std::max(x, 1.0) - at(i)) / (at(i + 1) - at(i)); }

 private:
  static constexpr int kShift = 52 - Bits;
  static constexpr int kFirst = 1023 << Bits;
};

/// Seconds against tokens, on knots 1, 1.5, 2, 3, 4, 6 ... 2^18. Below one token it falls linearly to zero.
struct TokenCurve {
  using Axis = Knots<1, 37>;
  std::array<double, Axis::kCount> values{};

  double operator()(double x) const {
    if (x <= 1) return values[0] * x;
    const int i = Axis::segment(x);
    return values[i] + (values[i + 1] - values[i]) * Axis::along(i, x);
  }
};

/// Seconds of attention against queries (tokens in prefill, sequences in decode) and the mean keys that each
/// reads. Bilinear between powers of two.
struct AttentionGrid {
  using Queries = Knots<0, 15>;
  using Keys = Knots<0, 21>;
  std::array<std::array<double, Keys::kCount>, Queries::kCount> values{};

  double operator()(double queries, double keys) const {
    const int i = Queries::segment(queries);
    const int j = Keys::segment(keys);
    const double t = Keys::along(j, keys);
    const double low = values[i][j] + (values[i][j + 1] - values[i][j]) * t;
    const double high = values[i + 1][j] + (values[i + 1][j + 1] - values[i + 1][j]) * t;
    return (low + (high - low) * Queries::along(i, queries)) * std::min(queries, 1.0);
  }
};

}  // namespace servefit
