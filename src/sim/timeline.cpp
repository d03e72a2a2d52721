#include "sim/timeline.h"

#include <algorithm>

namespace servefit {

void Timeline::level(Series series, Nanos from, Nanos to, double amount) {
  if (to <= from) return;
  const std::size_t last = reach(to - 1);
  for (auto index = static_cast<std::size_t>(from >> shift_); index <= last; ++index) {
    const Nanos end = std::min(to, static_cast<Nanos>(index + 1) << shift_);
    periods_[index].at(series) += amount * static_cast<double>(end - from);
    from = end;
  }
}

void Timeline::extend(Nanos time) {
  for (; static_cast<std::size_t>(time >> shift_) >= kMostPeriods; ++shift_) {
    std::vector<Sums> merged((periods_.size() + 1) / 2);
    for (std::size_t i = 0; i < periods_.size(); ++i) {
      for (std::size_t series = 0; series < kSeries; ++series)
        merged[i / 2].at(series) += periods_[i].at(series);
    }
    periods_ = std::move(merged);
  }
  periods_.resize(static_cast<std::size_t>(time >> shift_) + 1);
}

}  // namespace servefit
