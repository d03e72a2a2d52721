#pragma once

#include "plan/search.h"
#include "serving/steady_split.h"

namespace servefit {

/// A worker that could serve one side of a disaggregated fleet.
template <class Pool>
struct Side {
  const Worker* worker;
  std::size_t option;  ///< the index of its layout
  Pool pool;
  double rate = 0;  ///< no fleet gets more requests/s from one such worker within the limits
};
using PrefillSide = Side<PrefillPool>;
using DecodeSide = Side<DecodePool>;

/// A prefill and a decode worker with their counts and load. Either side may be absent.
struct Pairing {
  const PrefillSide* prefill = nullptr;
  const DecodeSide* decode = nullptr;
  int prefill_workers = 0;
  int decode_workers = 0;
  Steady steady;  ///< no requests if the limits cannot be met

  int gpus() const;
  Deployment deploy(const PlanRequest& request) const;
};

/// Finds the worker counts and the whole number of clients that are best for these two workers: the most
/// requests/s within the budget or, with none, the most for each GPU. Counts each state it prices in
/// `priced`.
Pairing best_pairing(const PlanRequest& request, const PrefillSide* prefill, const DecodeSide* decode,
                     std::int64_t& priced);

}  // namespace servefit
