// Questions that only simulation answers about a fleet. Worker counts leave out the spares.
#pragma once

#include <atomic>

#include "plan/search.h"
#include "sim/simulate.h"

namespace servefit {

/// Safe to use from many threads; its answers do not depend on the order in which it is asked.
class Trials {
 public:
  /// The request must have a demand. Each simulation adds one to `runs`.
  Trials(PlanRequest request, std::atomic<std::int64_t>& runs);

  const PlanRequest& request() const { return request_; }
  const Demand& demand() const { return demand_; }

  /// Whether each limit is met at the percentile and the queue does not grow, with the margin if there is
  /// one.
  bool holds(const Fleet& fleet, double rate) const;

  /// The highest rate that holds, to within the share `precision`; nothing if that is below `floor`, which
  /// one simulation shows.
  std::optional<double> highest_rate(const Fleet& fleet, double guess, double precision,
                                     double floor = 0) const;

  /// Starts from the fleet's counts, and ends where it holds `rate` but would not with one worker fewer in
  /// any pool. Nothing if it does not hold for an expense below `cap`, which one simulation shows.
  std::optional<Fleet> fewest_workers(Fleet fleet, double rate, double cap = 1e300) const;

  /// Adds the spares and takes down the expected figures. The fleet must hold at this rate.
  Planned record(const Fleet& fleet, double rate) const;

  /// Each request alone on the fleet. Those that miss the limit on TTFT join `obstacles`, longest first.
  Tails alone(const Fleet& fleet, std::vector<Obstacle>& obstacles) const;

 private:
  SimOptions options(const Limits& limits) const;
  SimResult run(const Fleet& fleet, double rate, SimOptions& options, double pace = 1) const;

  PlanRequest request_;
  Demand demand_;
  std::atomic<std::int64_t>& runs_;
};

}  // namespace servefit
