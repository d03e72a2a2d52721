// What a fleet takes of the budget, what it costs, and how fleets are ranked. Worker counts here leave out
// the spares, which these functions add.
#pragma once

#include <array>

#include "plan/request.h"

namespace servefit {

struct PoolSize {
  const Device* device = nullptr;
  int gpus = 1;   ///< of one worker
  int count = 0;  ///< 0: there is no such pool
};
using FleetSize = std::array<PoolSize, 2>;

inline PoolSize size_of(const Worker& worker, int count) {
  return {&worker.platform->device(), worker.layout.gpus(), count};
}
FleetSize size_of(const Fleet& fleet);

/// The GPUs of this device that the request allows.
int budget_of(const PlanRequest& request, const Device& device);

/// With the spares, and with `whole_nodes` the idle GPUs of each node.
double gpus_taken(const PlanRequest& request, const FleetSize& size);
bool affordable(const PlanRequest& request, const FleetSize& size);
/// The most workers like `pool` that the budget holds beside another pool.
int most_workers(const PlanRequest& request, PoolSize pool, const PoolSize& beside = {});
/// How many of these workers a fleet of one pool has, unless a rate decides: the pinned number, or all that
/// the budget holds, or with no budget one worker or one node's worth.
int usual_workers(const PlanRequest& request, const Worker& worker);
/// The same, or the fewest that carry the request's rate at `each` requests/s; nothing if that is too many.
std::optional<int> workers_for(const PlanRequest& request, const Worker& worker, double each);

/// What one GPU adds to the expense: 1, or its price when ranking by cost.
double gpu_weight(const PlanRequest& request, const Device& device);
double expense(const PlanRequest& request, const FleetSize& size);

/// What the search maximises for a fleet that can carry `requests_per_s`: that, if it fills a budget; or one
/// over the expense, if it is sized for a rate, with spare capacity to break ties; or else their product.
double merit(const PlanRequest& request, const FleetSize& size, double requests_per_s);

/// Of a fleet as it stands, spares included.
int nodes_of(const Fleet& fleet);
/// Adds the spares to each pool, and the price of idle GPUs.
void add_reserves(const PlanRequest& request, Fleet& fleet);
Fleet without_spares(const PlanRequest& request, Fleet fleet);

}  // namespace servefit
