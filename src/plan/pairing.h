#pragma once

#include "plan/budget.h"
#include "plan/sides.h"

namespace servefit {

/// A prefill and a decode worker with their counts and load. Either side may be absent.
struct Pairing {
  const PrefillSide* prefill = nullptr;
  const DecodeSide* decode = nullptr;
  std::array<int, 2> counts{};  ///< of prefill and decode workers
  Steady steady;                ///< no requests if the limits cannot be met

  FleetSize size() const;
  int gpus() const;
  double merit(const PlanRequest& request) const;
  Planned deploy(const PlanRequest& request) const;
};

/// Finds the worker counts and the whole number of clients that are best for these two workers: the cheapest
/// that carry the rate, or the most requests/s within the budget or, with neither, the most for the expense.
/// Counts each state that it prices in `priced`.
Pairing best_pairing(const PlanRequest& request, const PrefillSide* prefill, const DecodeSide* decode,
                     std::int64_t& priced);

}  // namespace servefit
