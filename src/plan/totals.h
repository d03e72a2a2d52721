#pragma once

#include "plan/search.h"

namespace servefit {

inline constexpr double kHoursPerMonth = 730;

/// Sums over deployments that run side by side. A sum is absent if one of its terms is.
struct FleetTotals {
  int gpus = 0;
  int nodes = 0;
  int full_nodes = 0;  ///< that would hold the GPUs if workers could straddle nodes
  double requests_per_s = 0;
  std::optional<double> capacity_per_s;
  std::optional<double> kilowatts;  ///< the GPUs' rated power, without hosts and cooling
  std::optional<double> usd_per_hour;

  std::optional<double> usd_per_month() const {
    return usd_per_hour ? std::optional(*usd_per_hour * kHoursPerMonth) : std::nullopt;
  }
  /// The share by which traffic may grow before a limit breaks.
  std::optional<double> headroom() const {
    return capacity_per_s ? std::optional(std::max(0.0, *capacity_per_s / requests_per_s - 1)) : std::nullopt;
  }
};

FleetTotals totals_of(std::span<const Planned> parts);

}  // namespace servefit
