// Packing is first fit, larger workers first. A worker never straddles nodes unless it is larger than one,
// and then it starts on a fresh node. Check: on nodes of 8, three workers of 6 and five of 2 take 4 nodes.
#include "plan/budget.h"

#include <cmath>

#include "plan/gallop.h"

namespace servefit {
namespace {

struct Packing {
  double nodes = 0;
  double room = 0;  // for workers of another size in the gaps
};

Packing pack_pool(double count, int gpus, int node, int other_gpus) {
  const int span = (gpus + node - 1) / node;  // nodes in a group that holds `each` workers
  const int each = span * node / gpus;
  const double groups = std::ceil(count / each);
  const auto room_beside = [&](double workers) {
    return std::floor((span * node - workers * gpus) / other_gpus);
  };
  return {groups * span, (groups - 1) * room_beside(each) + room_beside(count - (groups - 1) * each)};
}

// Each pool's nodes. Nodes that two pools share count for the one with the larger workers.
std::array<double, 2> packed_nodes(const FleetSize& size, int spare) {
  const std::size_t large = size[1].count > 0 && (size[0].count == 0 || size[1].gpus > size[0].gpus) ? 1 : 0;
  const PoolSize& first = size.at(large);
  const PoolSize& second = size.at(1 - large);
  const Packing packing =
      pack_pool(first.count + spare, first.gpus, first.device->devices_per_node, second.gpus);
  std::array<double, 2> nodes{};
  nodes.at(large) = packing.nodes;
  if (second.count == 0) return nodes;
  const double left = second.count + spare - (first.device == second.device ? packing.room : 0);
  if (left > 0) nodes.at(1 - large) = pack_pool(left, second.gpus, second.device->devices_per_node, 1).nodes;
  return nodes;
}

std::array<double, 2> gpus_by_pool(const PlanRequest& request, const FleetSize& size) {
  std::array<double, 2> gpus{};
  if (request.whole_nodes) gpus = packed_nodes(size, request.spare);
  for (std::size_t i = 0; i < size.size(); ++i) {
    const PoolSize& pool = size.at(i);
    if (pool.count == 0) continue;
    gpus.at(i) = request.whole_nodes ? gpus.at(i) * pool.device->devices_per_node
                                     : 1.0 * (pool.count + request.spare) * pool.gpus;
  }
  return gpus;
}

}  // namespace

FleetSize size_of(const Fleet& fleet) {
  FleetSize size;
  for (std::size_t i = 0; i < fleet.pools.size(); ++i)
    size.at(i) = size_of(fleet.pools[i], fleet.pools[i].count);
  return size;
}

int budget_of(const PlanRequest& request, const Device& device) {
  if (request.owned.empty()) return request.gpus.value_or(kMostGpus);
  const auto owned = request.owned.find(device.name);
  return owned != request.owned.end() ? owned->second : 0;
}

double gpus_taken(const PlanRequest& request, const FleetSize& size) {
  const auto gpus = gpus_by_pool(request, size);
  return gpus[0] + gpus[1];
}

bool affordable(const PlanRequest& request, const FleetSize& size) {
  const auto gpus = gpus_by_pool(request, size);
  if (request.owned.empty()) return gpus[0] + gpus[1] <= request.gpus.value_or(kMostGpus);
  const auto within = [&](std::size_t i) {
    const double shared = size[0].device == size[1].device ? gpus.at(1 - i) : 0;
    return size.at(i).count == 0 || gpus.at(i) + shared <= budget_of(request, *size.at(i).device);
  };
  return within(0) && within(1);
}

int most_workers(const PlanRequest& request, PoolSize pool, const PoolSize& beside) {
  const int budget = budget_of(request, *pool.device);
  const bool shares = beside.count > 0 && (request.owned.empty() || beside.device == pool.device);
  const double left = budget - (shares ? 1.0 * (beside.count + request.spare) * beside.gpus : 0);
  const int unpacked = std::max(0, static_cast<int>(std::max(0.0, left) / pool.gpus) - request.spare);
  const auto too_many = [&](int count) {
    pool.count = count;
    return !affordable(request, {pool, beside});
  };
  return least_passing(1, unpacked, unpacked, too_many).value_or(unpacked + 1) - 1;
}

int usual_workers(const PlanRequest& request, const Worker& worker) {
  if (const auto pinned = request.space(worker.role).pins.workers) return *pinned;
  if (request.gpus) return most_workers(request, size_of(worker, 1));
  return request.whole_nodes ? std::max(1, worker.platform->device().devices_per_node / worker.layout.gpus())
                             : 1;
}

std::optional<int> workers_for(const PlanRequest& request, const Worker& worker, double each) {
  if (!request.rate) return usual_workers(request, worker);
  const auto pinned = request.space(worker.role).pins.workers;
  const double needed = std::ceil(*request.rate / each);
  if (needed > pinned.value_or(most_workers(request, size_of(worker, 1)))) return {};
  return pinned.value_or(static_cast<int>(needed));
}

double gpu_weight(const PlanRequest& request, const Device& device) {
  return request.ranking == Ranking::cost && device.price ? device.price->usd_per_hour : 1;
}

double expense(const PlanRequest& request, const FleetSize& size) {
  const auto gpus = gpus_by_pool(request, size);
  double total = 0;
  for (std::size_t i = 0; i < size.size(); ++i) {
    if (size.at(i).count > 0) total += gpus.at(i) * gpu_weight(request, *size.at(i).device);
  }
  return total;
}

double merit(const PlanRequest& request, const FleetSize& size, double requests_per_s) {
  if (request.fills_budget()) return requests_per_s;
  if (!request.rate) return requests_per_s / expense(request, size);
  if (requests_per_s < *request.rate) return 0;
  // Expenses that differ at all differ by more than the tie-break can add.
  return (1 + 1e-7 * (1 - *request.rate / requests_per_s)) / expense(request, size);
}

int nodes_of(const Fleet& fleet) {
  const auto nodes = packed_nodes(size_of(fleet), 0);
  return static_cast<int>(nodes[0] + nodes[1]);
}

Fleet without_spares(const PlanRequest& request, Fleet fleet) {
  for (Worker& pool : fleet.pools) pool.count -= request.spare;
  return fleet;
}

void add_reserves(const PlanRequest& request, Fleet& fleet) {
  const auto taken = gpus_by_pool(request, size_of(fleet));
  for (std::size_t i = 0; i < fleet.pools.size(); ++i) {
    Worker& pool = fleet.pools[i];
    pool.count += request.spare;
    if (const auto& price = pool.platform->device().price)
      fleet.idle_usd_per_hour += (taken.at(i) - pool.gpus()) * price->usd_per_hour;
  }
}

}  // namespace servefit
