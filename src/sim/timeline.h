#pragma once

#include <array>
#include <vector>

#include "workload/request.h"

namespace servefit {

/// Sums over periods of time. The end of a run is not known ahead, so periods double in length as needed.
class Timeline {
 public:
  enum Series : std::uint8_t {
    // Levels, summed over nanoseconds.
    busy_gpus,
    waiting,
    running,
    kv_use,
    // Counts.
    arrivals,
    completions,
    preemptions,
    prompt_tokens,
    cached_tokens,
    kSeries
  };
  using Sums = std::array<double, kSeries>;

  void count(Series series, Nanos time, double amount) { periods_[reach(time)].at(series) += amount; }
  void level(Series series, Nanos from, Nanos to, double amount);

  Nanos period() const { return Nanos{1} << shift_; }
  const std::vector<Sums>& periods() const { return periods_; }

 private:
  static constexpr std::size_t kMostPeriods = 128;

  /// The index of the period that holds `time`, which then exists.
  std::size_t reach(Nanos time) {
    if (static_cast<std::size_t>(time >> shift_) >= periods_.size()) extend(time);
    return static_cast<std::size_t>(time >> shift_);
  }
  void extend(Nanos time);

  int shift_ = 20;
  std::vector<Sums> periods_;
};

}  // namespace servefit
