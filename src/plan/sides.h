// The workers that could serve one side of a disaggregated fleet, and the most that each could carry.
#pragma once

#include "plan/margin.h"
#include "plan/search.h"
#include "serving/steady_split.h"

namespace servefit {

template <class Pool>
struct Side {
  const Worker* worker;
  std::size_t option;  ///< the index of its layout
  Pool pool;
  /// No fleet gets more requests/s from one such worker within the limits, but for one client's own rate: a
  /// client never queues behind itself. Zero if even a lone request misses a limit.
  double rate = 0;
};
using PrefillSide = Side<PrefillPool>;
using DecodeSide = Side<DecodePool>;

/// One side for each worker of each option. Layouts on which a lone request misses a limit are rejected.
std::vector<PrefillSide> prefill_sides(const PlanRequest& request, const std::vector<LayoutOption>& options,
                                       Plan& plan);
std::vector<DecodeSide> decode_sides(const PlanRequest& request, const std::vector<LayoutOption>& options,
                                     Plan& plan);

/// One decode worker with this many requests running.
Steady decoding_at(const DecodePool& pool, const Traffic& traffic, double running);
/// The same at the highest load within the limits, with the margin applied; no requests if there is none.
Steady fullest_decoding(const PlanRequest& request, const Worker& worker, const DecodePool& pool);

}  // namespace servefit
