// The fleets that are worth simulating, with what the steady state expects of them.
#pragma once

#include "plan/trials.h"

namespace servefit {

/// Simulation may beat the steady state by this factor.
inline constexpr double kHopeTolerance = 1.1;

/// A kind of worker, with a batch that leaves room for bursts.
struct Entrant {
  Worker worker;
  double rate = 0;       ///< requests/s that one is expected to carry
  double running = 0;    ///< requests on each of its attention ranks at the limits, in the steady state
  int most_batch = 1;    ///< that fits its cache and token budget
  bool outside = false;  ///< it leaves the measured range in a way that other workers avoid
};

/// A fleet, or for a rate a first guess at its counts.
struct Finalist {
  Fleet fleet;
  double rate = 0;       ///< that it is expected to carry
  double hope = 0;       ///< its merit at that rate
  Entrant last;          ///< of its last pool, which decodes
  bool outside = false;  ///< one of its entrants is
};

/// A worker that is too slow for the prompt at the percentile, even when idle.
struct TooSlow {
  Worker worker;
  Seconds ttft;
};

/// The workers of a role that fit and on which the limits are not hopeless. Layouts with none are rejected.
std::vector<Entrant> find_entrants(const PlanRequest& request, Role role, Plan& plan,
                                   std::vector<TooSlow>& too_slow);

/// Entrants as find_entrants gives them, cut where the platform changes.
std::vector<std::span<const Entrant>> by_platform(std::span<const Entrant> entrants);

/// Gives one entrant, or a prefill and a decode entrant, the counts that suit their rates. Nothing if the
/// budget does not allow it.
std::optional<Finalist> make_finalist(const PlanRequest& request, const Entrant& first,
                                      const Entrant* second = nullptr);

/// The same fleet with other batches and, within a budget, with one worker more or fewer of the larger kind.
std::vector<Finalist> variants_of(const PlanRequest& request, const Finalist& finalist);

}  // namespace servefit
