#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace servefit {

/// The value that `percent` of a sample lies below, interpolated between neighbours as NumPy does by
/// default. Reorders `values`. NaN if there are none.
double percentile(std::span<double> values, double percent);

/// A figure that is not known, as of an empty sample, is NaN.
struct Spread {
  static constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();
  std::int64_t count = 0;
  double mean = kUnknown;
  double p50 = kUnknown;
  double p90 = kUnknown;
  double p95 = kUnknown;
  double p99 = kUnknown;
  double max = kUnknown;
};

/// Reorders `values`.
Spread spread_of(std::span<double> values);

/// Percentiles 0 to 99, to draw a distribution. Of many values, an evenly spaced few thousand are used.
std::vector<double> percentile_curve(std::span<const double> values);

/// The spread of more whole numbers than can be kept. Its percentiles are within 0.4%; the rest is exact.
class LogHistogram {
 public:
  /// Adds `weight` copies of a value that is not negative.
  void add(std::int64_t value, std::int64_t weight) { add_series(value, value, 1, weight); }
  /// Adds `weight` copies of each of `terms` evenly spaced values, at a cost that does not grow with them.
  void add_series(std::int64_t first, std::int64_t last, std::int64_t terms, std::int64_t weight);
  /// With each value multiplied by `unit`.
  Spread spread(double unit) const;

 private:
  std::vector<std::int64_t> counts_;
  std::int64_t count_ = 0;
  std::int64_t max_ = 0;
  double sum_ = 0;
};

}  // namespace servefit
