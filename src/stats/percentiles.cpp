#include "stats/percentiles.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace servefit {
namespace {

// Each power of two is cut into 128 bins.
constexpr int kBinBits = 7;

int bin_shift(std::int64_t value) {
  return std::max(0, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value))) - kBinBits - 1);
}

std::size_t bin_of(std::int64_t value) {
  const int shift = bin_shift(value);
  return static_cast<std::size_t>((std::int64_t{shift} << kBinBits) + (value >> shift));
}

std::int64_t bin_start(std::size_t bin) {
  const int shift = std::max(0, static_cast<int>(bin >> kBinBits) - 1);
  return (static_cast<std::int64_t>(bin) - (std::int64_t{shift} << kBinBits)) << shift;
}

// Leaves everything below the percentile's place in front of it; `settled` values are there already.
double select_percentile(std::span<double> values, double percent, std::ptrdiff_t& settled) {
  const double place = percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(place);
  std::nth_element(values.begin() + settled, below, values.end());
  settled = below - values.begin();
  const double fraction = place - std::floor(place);
  if (fraction == 0) return *below;
  const double above = *std::min_element(below + 1, values.end());
  return above == *below ? above : *below + fraction * (above - *below);
}

}  // namespace

double percentile(std::span<double> values, double percent) {
  std::ptrdiff_t settled = 0;
  return values.empty() ? Spread::kUnknown : select_percentile(values, percent, settled);
}

std::vector<double> percentile_curve(std::span<const double> values) {
  std::vector<double> sample;
  for (std::size_t i = 0; i < values.size(); i += 1 + values.size() / 8192) sample.push_back(values[i]);
  std::vector<double> curve;
  if (sample.empty()) return curve;
  std::sort(sample.begin(), sample.end());
  for (int percent = 0; percent < 100; ++percent) {
    const double rank = static_cast<double>(sample.size() - 1) * percent / 100;
    const auto below = static_cast<std::size_t>(rank);
    curve.push_back(
        std::lerp(sample[below], sample[std::min(below + 1, sample.size() - 1)], rank - std::floor(rank)));
  }
  return curve;
}

Spread spread_of(std::span<double> values) {
  Spread spread{.count = std::ssize(values)};
  if (values.empty()) return spread;
  spread.mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  std::ptrdiff_t settled = 0;
  spread.p50 = select_percentile(values, 50, settled);
  spread.p90 = select_percentile(values, 90, settled);
  spread.p95 = select_percentile(values, 95, settled);
  spread.p99 = select_percentile(values, 99, settled);
  spread.max = select_percentile(values, 100, settled);
  return spread;
}

void LogHistogram::add_series(std::int64_t first, std::int64_t last, std::int64_t terms,
                              std::int64_t weight) {
  if (terms <= 0 || weight <= 0) return;
  if (first > last) std::swap(first, last);
  count_ += terms * weight;
  sum_ += static_cast<double>(first + last) / 2 * static_cast<double>(terms * weight);
  max_ = std::max(max_, last);
  const std::size_t last_bin = bin_of(last);
  if (last_bin >= counts_.size()) counts_.resize(last_bin + 1);
  std::int64_t placed = 0;
  for (std::size_t bin = bin_of(first); bin < last_bin; ++bin) {
    const auto room = static_cast<double>(bin_start(bin + 1) - 1 - first);
    const auto reached = 1 + static_cast<std::int64_t>(room * static_cast<double>(terms - 1) /
                                                       static_cast<double>(last - first));
    counts_[bin] += (reached - placed) * weight;
    placed = reached;
  }
  counts_[last_bin] += (terms - placed) * weight;
}

Spread LogHistogram::spread(double unit) const {
  if (count_ == 0) return {};
  const auto at = [&](double percent) {
    auto left = static_cast<std::int64_t>(std::round(percent / 100 * static_cast<double>(count_ - 1)));
    std::size_t bin = 0;
    while (left >= counts_[bin]) left -= counts_[bin++];
    return unit * static_cast<double>(std::min(max_, (bin_start(bin) + bin_start(bin + 1)) / 2));
  };
  const double mean = unit * sum_ / static_cast<double>(count_);
  return {count_, mean, at(50), at(90), at(95), at(99), unit * static_cast<double>(max_)};
}

}  // namespace servefit
