// With threshold t, each loss d gives x = d - ln(1 + t), so the tests ask about the threshold itself and not
// about zero. A regression must be shown at level 0.05 / m for m rows (Bonferroni, valid however they are
// correlated); a pass at 0.05, since all rows must pass. Checking early and then testing at the cap spends
// the level twice, so at a true change of exactly t the error is at most 10%.
// Check: a constant ratio of 1 passes at the sixth pair, with an e-value of 31.698.
#include "gate/decision.h"

#include <algorithm>
#include <cmath>

namespace servefit::gate {
namespace {

constexpr double kLevel = 0.05;
constexpr std::size_t kLeastRuns = 5;

double regression_level(std::size_t rows) {
  return kLevel / static_cast<double>(std::max<std::size_t>(rows, 1));
}

std::vector<double> beyond_threshold(std::span<const double> values, Standard standard) {
  std::vector<double> excess(values.begin(), values.end());
  for (double& value : excess) value -= std::log1p(standard.threshold);
  return excess;
}

Verdict verdict_of(RankTest test, Standard standard) {
  if (test.p_greater <= regression_level(standard.rows)) return Verdict::regression;
  return test.p_less <= kLevel ? Verdict::pass : Verdict::inconclusive;
}

// The least p-value is that of one order among all C(a + b, a).
bool can_decide(std::size_t a, std::size_t b, std::size_t rows) {
  double least = 1;
  for (std::size_t i = 1; i <= std::min(a, b); ++i)
    least *= static_cast<double>(i) / static_cast<double>(std::max(a, b) + i);
  return std::min(a, b) >= kLeastRuns && least <= regression_level(rows);
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 7> names = {"pass",    "regression", "inconclusive", "error",
                                                     "skipped", "new",        "removed"};
  return names[static_cast<std::size_t>(verdict)];
}

void PairedTest::add(double loss) {
  losses_.push_back(loss);
  evidence_.add(loss - std::log1p(standard_.threshold));
  if (evidence_.e_greater() * regression_level(standard_.rows) >= 1) {
    verdict_ = Verdict::regression;
  } else if (evidence_.e_less() * kLevel >= 1) {
    verdict_ = Verdict::pass;
  }
}

Decision PairedTest::finish() const {
  if (losses_.empty()) return {};
  Decision decision =
      decided() ? Decision{verdict_, centre_estimate(losses_)} : decide_pairs(losses_, standard_);
  decision.e_worse = evidence_.e_greater();
  decision.e_ok = evidence_.e_less();
  return decision;
}

// The least p-value is 2^-pairs, and no e-value grows faster.
int pairs_needed(std::size_t rows) { return static_cast<int>(std::ceil(-std::log2(regression_level(rows)))); }

Decision decide_pairs(std::span<const double> losses, Standard standard) {
  const RankTest test = signed_rank_test(beyond_threshold(losses, standard));
  return {.verdict = verdict_of(test, standard), .loss = centre_estimate(losses), .test = test};
}

Decision decide_unpaired(std::span<const double> baseline, std::span<const double> candidate,
                         Standard standard) {
  const ShiftEstimate loss = shift_estimate(candidate, baseline);
  if (std::min(baseline.size(), candidate.size()) < kLeastRuns) return {.loss = ShiftEstimate{loss.shift}};
  if (!can_decide(baseline.size(), candidate.size(), standard.rows)) return {.loss = loss};
  const RankTest test = rank_sum_test(beyond_threshold(candidate, standard), baseline);
  return {.verdict = verdict_of(test, standard), .loss = loss, .test = test};
}

std::size_t runs_needed(std::size_t rows) {
  std::size_t runs = kLeastRuns;
  while (!can_decide(runs, runs, rows)) ++runs;
  return runs;
}

}  // namespace servefit::gate
