#pragma once

#include "plan/finalists.h"

namespace servefit {

/// A finalist that holds its limits: `rate` is measured and `hope` is its real merit.
using Finisher = Finalist;

/// Simulates finalists in order of their hope. Returns the winner, tuned, and the runners-up whose figures
/// were found on the way: best first, one for each layout. Those inside the measured range race first, so the
/// best of them is there too.
std::vector<Finisher> race(const Trials& trials, std::vector<Finalist> finalists);

/// Finds a finalist's highest rate to within the share `precision`, or for a rate its fewest workers. Nothing
/// if it does not hold, or cannot beat the merit `to_beat`.
std::optional<Finisher> measure_finalist(const Trials& trials, Finalist finalist, double precision,
                                         double to_beat = 0);

inline constexpr double kRacePrecision = 0.01;

}  // namespace servefit
