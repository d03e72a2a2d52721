// A race takes about a hundred simulations, so it runs on a pilot where the real thing is long: fewer
// requests, the busiest stretch of a long trace, a share of a large fleet.
#pragma once

#include "plan/race.h"

namespace servefit {

struct Pilot {
  PlanRequest full;      ///< the real request, with the length of its runs settled
  PlanRequest request;   ///< the one to race on
  double share = 1;      ///< of the fleet
  double peak = 1;       ///< the rate of its stretch over that of the whole trace
  bool differs = false;  ///< if not, its results stand as they are
};

/// `entrants` are workers that decode, which tell how large the winner will be.
Pilot make_pilot(const PlanRequest& request, const std::vector<Entrant>& entrants);

/// A finisher of the pilot, with the counts that the real request calls for.
std::optional<Finalist> at_full_size(const Pilot& pilot, Finisher finisher);

}  // namespace servefit
