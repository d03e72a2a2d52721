#pragma once

#include "deploy/launch.h"

namespace servefit {

/// The engines want the same number of a worker's GPUs on each of its nodes, and groups that neither straddle
/// a node unevenly nor share one with part of another group.
int gpus_per_node(const Worker& pool);
inline int nodes_per_worker(const Worker& pool) { return pool.layout.gpus() / gpus_per_node(pool); }

/// Fills `workers` and `node_gpus` by first fit, widest workers first. A node has one kind of device.
void place_workers(Launch& launch);

}  // namespace servefit
