#pragma once

#include "plan/finalists.h"

namespace servefit {

/// Simulates the likeliest entrants of one side of a disaggregated fleet as a pool alone. Returns those that
/// come near the best of their platform, with the rates that they reached. `partners` are the other side's.
std::vector<Entrant> race_side(const PlanRequest& request, const std::vector<Entrant>& entrants,
                               const std::vector<Entrant>& partners, std::atomic<std::int64_t>& runs);

}  // namespace servefit
