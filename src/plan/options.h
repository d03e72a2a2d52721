#pragma once

#include <string>
#include <vector>

#include "plan/request.h"

namespace servefit {

struct Rejection {
  std::string device;
  Role role = Role::both;
  Layout layout;
  std::string reason;
};

/// The workers of one layout that fit: one for each token budget, each with the largest batch that it may
/// use.
struct LayoutOption {
  std::vector<Worker> workers;
  bool batch_pinned = false;

  const Worker& any() const { return workers.front(); }
  Rejection rejection(std::string reason) const {
    return {any().platform->device().name, any().role, any().layout, std::move(reason)};
  }
};

/// Every layout for a role that is valid, within the budget and fits in memory. The others join `rejected`.
/// Throws InputError if the pinned sizes leave no valid layout.
std::vector<LayoutOption> fitting_options(const PlanRequest& request, Role role,
                                          std::vector<Rejection>& rejected);

/// "TTFT is 412 ms at the least, over the limit of 300 ms", for the limit that `lone` misses by the most.
std::string limit_missed(const Limits& limits, const Steady& lone);

/// The client counts that the search tries first, up to `capacity`: 1, 2, 3, 4, 6, 8, 12 ... times `unit`.
std::vector<int> load_ladder(int capacity, int unit);

}  // namespace servefit
