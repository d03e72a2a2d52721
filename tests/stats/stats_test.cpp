#include <cmath>

#include "stats/percentiles.h"
#include "stats/random.h"
#include "support/support.h"

namespace servefit::test {
namespace {

// The published first outputs of SplitMix64 for seed 1234567.
TEST(PercentileCurve, IsExactForFewValuesAndCloseForMany) {
  EXPECT_TRUE(percentile_curve({}).empty());
  EXPECT_DOUBLE_EQ(percentile_curve(std::vector<double>{30, 10}).at(25), 15);
  std::vector<double> values;
  for (int i = 100'000; i >= 0; --i) values.push_back(i);
  EXPECT_NEAR(percentile_curve(values).at(90), 90'000, 20);
}

TEST(Random, IsSplitMix64) {
  Random random(1234567);
  EXPECT_EQ(random.bits(), 6457827717110365317U);
  EXPECT_EQ(random.bits(), 3203168211198807973U);
}

TEST(Random, GammaHasTheAskedMeanAndVariation) {
  for (const double variation : {0.0, 0.4, 1.0, 2.5}) {
    Random random(7);
    double sum = 0;
    double squares = 0;
    constexpr int kDraws = 200'000;
    for (int i = 0; i < kDraws; ++i) {
      const double x = random.gamma(variation);
      sum += x;
      squares += (x - 1) * (x - 1);
    }
    EXPECT_NEAR(sum / kDraws, 1, 0.02);
    EXPECT_NEAR(std::sqrt(squares / kDraws), variation, 0.03 * variation);
  }
}

TEST(Percentiles, InterpolateBetweenNeighbours) {
  std::vector<double> values = {40, 10, 50, 20, 30};
  const Spread spread = spread_of(values);
  EXPECT_EQ(spread.mean, 30);
  EXPECT_EQ(spread.p50, 30);
  EXPECT_DOUBLE_EQ(spread.p90, 46);
  EXPECT_DOUBLE_EQ(spread.p99, 49.6);
  EXPECT_EQ(spread.max, 50);
  EXPECT_DOUBLE_EQ(percentile(values, 10), 14);
  EXPECT_TRUE(std::isnan(spread_of({}).p50));
}

TEST(Percentiles, AHistogramOfSeriesMatchesTheirValues) {
  Random random(3);
  LogHistogram histogram;
  std::vector<double> values;
  for (int series = 0; series < 200; ++series) {
    const std::int64_t first = random.between(1'000, 9'000'000);
    const std::int64_t step = random.between(0, 20'000);
    const std::int64_t terms = random.between(1, 200);
    histogram.add_series(first, first + step * (terms - 1), terms, 2);
    for (std::int64_t i = 0; i < terms; ++i)
      values.insert(values.end(), 2, static_cast<double>(first + step * i));
  }
  const Spread exact = spread_of(values);
  const Spread binned = histogram.spread(1);
  EXPECT_EQ(binned.count, exact.count);
  EXPECT_EQ(binned.max, exact.max);
  EXPECT_DOUBLE_EQ(binned.mean, exact.mean);
  EXPECT_NEAR(binned.p50 / exact.p50, 1, 0.004);
  EXPECT_NEAR(binned.p99 / exact.p99, 1, 0.004);
}

}  // namespace
}  // namespace servefit::test
