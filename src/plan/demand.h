// Traffic that a search must simulate: lengths that vary, and arrivals that bunch.
#pragma once

#include "base/progress.h"
#include "serving/estimate.h"
#include "sim/router.h"
#include "workload/workload.h"

namespace servefit {

struct Demand {
  /// The search sets its rate. Without a number of requests, a timed trace is replayed and other traffic runs
  /// for long enough to fill the fleet many times.
  Workload workload;
  double percentile = 99;  ///< at which each limit must hold
  Routing routing = Routing::least_loaded;
  Traffic tail;             ///< a request whose prompt is at that percentile; see WorkloadProfile
  bool exhaustive = false;  ///< simulate every layout, not only finalists
  Seconds period{3600};     ///< for Plan::periods
  Progress progress;

  /// The mean rate of a trace that has arrival times.
  std::optional<double> recorded_rate() const {
    return workload.trace ? workload.trace->requests_per_s() : std::nullopt;
  }
};

/// Prompts count the tokens of their images, and as cached all that one cache without a limit would hold.
struct WorkloadProfile {
  Traffic mean;
  Traffic tail;  ///< the percentile's prompt, with an output of about the mean
  /// The longest request that is within the limit, rounded up.
  int max_model_len = 1;
};

/// Of the requests that are no longer than `longest`. Throws InputError if there are none.
WorkloadProfile profile_workload(const Workload& workload, double percentile, int image_tokens, int longest);

/// The rows from `first` up to `last` as a trace of their own, with time running `speed` times as fast.
std::shared_ptr<const Trace> slice_trace(const Trace& trace, std::size_t first, std::size_t last,
                                         double speed = 1);

}  // namespace servefit
