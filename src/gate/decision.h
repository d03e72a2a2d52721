// Whether a candidate is slower by more than a threshold. Everything works on losses: logarithms of ratios,
// signed so that above zero is worse.
#pragma once

#include <cstdint>
#include <string_view>

#include "stats/rank_tests.h"

namespace servefit::gate {

/// A whole run ends in one of the first four.
enum class Verdict : std::uint8_t { pass, regression, inconclusive, error, skipped, added, removed };
std::string_view name_of(Verdict verdict);

struct Decision {
  Verdict verdict = Verdict::inconclusive;
  std::optional<ShiftEstimate> loss;
  std::optional<double> e_worse;
  std::optional<double> e_ok;
  std::optional<RankTest> test;  ///< against the threshold

  bool improved() const { return verdict == Verdict::pass && loss && loss->high && *loss->high < 0; }
};

struct Standard {
  double threshold = 0.05;
  std::size_t rows = 1;  ///< that can fail the run, and so share its risk of a false alarm
};

/// Pairs of runs, checked after each.
class PairedTest {
 public:
  explicit PairedTest(Standard standard) : standard_(standard) {}

  /// Only until it is decided.
  void add(double loss);
  bool decided() const { return verdict_ != Verdict::inconclusive; }
  std::size_t pairs() const { return losses_.size(); }
  /// The early verdict, or else that of the signed-rank test on the pairs so far.
  Decision finish() const;

 private:
  Standard standard_;
  std::vector<double> losses_;
  SequentialRanks evidence_;
  Verdict verdict_ = Verdict::inconclusive;
};

/// The fewest pairs with which a regression can be found.
int pairs_needed(std::size_t rows);

/// The signed-rank test alone, for pairs that all exist already.
Decision decide_pairs(std::span<const double> losses, Standard standard);

/// For independent runs, given as signed logarithms. With too few, there is only an estimate.
Decision decide_unpaired(std::span<const double> baseline, std::span<const double> candidate,
                         Standard standard);
/// The fewest runs a side with which decide_unpaired can find a regression.
std::size_t runs_needed(std::size_t rows);

}  // namespace servefit::gate
