// The fleets that are worth simulating, with what the steady state expects of them.
#pragma once

#include "plan/trials.h"

namespace servefit {

/// A kind of worker, with a batch that leaves room for bursts.
struct Entrant {
  Worker worker;
  double rate = 0;     ///< requests/s that one is expected to carry
  double running = 0;  ///< requests on each of its attention ranks at the limits, in the steady state
  int most_batch = 1;  ///< that fits its cache and token budget
};

/// A fleet, or for a rate a first guess at its counts.
struct Finalist {
  Fleet fleet;
  double rate = 0;  ///< that it is expected to carry
  double hope = 0;  ///< its merit at that rate
  Entrant last;     ///< of its last pool, which decodes
};

/// A worker that is too slow for the prompt at the percentile, even when idle.
struct TooSlow {
  Worker worker;
  Seconds ttft;
};

/// The workers of a role that fit and on which the limits are not hopeless. Layouts with none are rejected.
std::vector<Entrant> find_entrants(const PlanRequest& request, Role role, Plan& plan,
                                   std::vector<TooSlow>& too_slow);

/// Gives one entrant, or a prefill and a decode entrant, the counts that suit their rates. Nothing if the
/// budget does not allow it.
std::optional<Finalist> make_finalist(const PlanRequest& request, const Entrant& first,
                                      const Entrant* second = nullptr);

/// The same fleet with other batches and, within a budget, with one worker more or fewer of the larger kind.
std::vector<Finalist> variants_of(const PlanRequest& request, const Finalist& finalist);

/// Simulates the likeliest entrants of one side as a pool alone, and returns them with the rates that they
/// reached. `partners` are the other side's.
std::vector<Entrant> measure_side(const PlanRequest& request, const std::vector<Entrant>& entrants,
                                  const std::vector<Entrant>& partners, std::atomic<std::int64_t>& runs);

}  // namespace servefit
