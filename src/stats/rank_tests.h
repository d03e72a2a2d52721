// Rank tests and their Hodges-Lehmann estimates. All values must be finite.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

namespace servefit {

/// One-sided p-values.
struct RankTest {
  double p_greater = 1;
  double p_less = 1;
};

struct ShiftEstimate {
  double shift = 0;
  /// The 90% interval; absent if there are too few values for one.
  std::optional<double> low;
  std::optional<double> high;
};

inline constexpr std::size_t kMostExactPairs = 200;

/// Wilcoxon's test of a centre of zero. Zeros are dropped and ties get mid-ranks. Exact up to
/// kMostExactPairs values, and normal beyond.
RankTest signed_rank_test(std::span<const double> values);
/// The median of the averages of all pairs of values, of which there must be one at least.
ShiftEstimate centre_estimate(std::span<const double> values);

/// Mann and Whitney's test of `a` against `b`: exact up to 50 values a side without ties, else normal with
/// tie and continuity corrections.
RankTest rank_sum_test(std::span<const double> a, std::span<const double> b);
/// The median of all a - b. Neither may be empty.
ShiftEstimate shift_estimate(std::span<const double> a, std::span<const double> b);

/// Evidence that values centre above or below zero, which may be checked after every value: under symmetric,
/// single-peaked noise about zero, each e-value ever reaches B with probability at most 1 / B.
class SequentialRanks {
 public:
  void add(double value);
  double e_greater() const { return (greater_[0] + greater_[1] + greater_[2]) / 3; }
  double e_less() const { return (less_[0] + less_[1] + less_[2]) / 3; }

 private:
  std::vector<double> sizes_;
  std::array<double, 3> greater_ = {1, 1, 1};
  std::array<double, 3> less_ = {1, 1, 1};
};

}  // namespace servefit
