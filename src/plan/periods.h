#pragma once

#include "plan/trials.h"

namespace servefit {

/// The most periods that a trace may be cut into: an hour each for a year.
inline constexpr int kMostPeriods = 10'000;

/// Cuts the request's timed trace into periods of its own clock, and sizes a fleet of these kinds of worker
/// for each alone. Periods start empty and cold, and no budget applies.
std::vector<PeriodNeed> size_each_period(const PlanRequest& request, const Fleet& fleet,
                                         std::atomic<std::int64_t>& runs);

}  // namespace servefit
