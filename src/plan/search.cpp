#include "plan/search.h"

#include <cmath>

#include "plan/advice.h"
#include "plan/aggregated.h"
#include "plan/budget.h"
#include "plan/disaggregated.h"
#include "plan/doubt.h"
#include "plan/gallop.h"
#include "plan/margin.h"
#include "plan/owned.h"
#include "plan/simulated.h"

namespace servefit {
namespace {

// The searches give each fleet at its highest load, without spares, and with the margin in its figures. This
// adds the spares, and gives the expected figures of the clients that carry the rate asked for, or else no
// more than that highest load.
void restate(const PlanRequest& request, Planned& planned) {
  const Steady highest = planned.steady;
  planned.capacity_per_s = highest.requests_per_s;
  add_reserves(request, planned.fleet);
  if (!request.rate && request.spare == 0 && !request.margin) return;
  const auto at = [&](int clients) { return estimate(planned.fleet, planned.traffic, clients); };
  const double rate = request.rate.value_or(highest.requests_per_s * (1 + 1e-9));
  const auto most = static_cast<int>(std::min(highest.concurrency, 1e9));
  const auto enough = least_passing(1, most, most, [&](int n) { return at(n).requests_per_s >= rate; });
  const int clients = enough ? std::max(1, *enough - (request.rate ? 0 : 1)) : most;
  // Latency falls with the load except across a step of a kernel's time.
  planned.steady =
      request.limits.met(margin_of(request, planned.fleet).applied(at(clients))) ? at(clients) : at(most);
}

Plan run_search(const PlanRequest& request, bool trace_frontier) {
  Plan plan;
  if (request.single_role() == Role::both) {
    search_aggregated(request, trace_frontier && request.traffic.osl > 1, plan);
  } else if (request.single_role()) {
    search_one_phase(request, plan);
  }
  if (request.allows_pairs()) search_disaggregated(request, trace_frontier, plan);
  for (Planned& planned : plan.plans) restate(request, planned);
  std::erase_if(plan.plans, [&](const Planned& planned) {
    return !request.limits.met(margin_of(request, planned.fleet).applied(planned.steady));
  });
  sort_plans(request, plan.plans);
  return plan;
}

}  // namespace

void sort_plans(const PlanRequest& request, std::vector<Planned>& plans) {
  const auto key = [&](const Planned& planned) {
    FleetSize size = size_of(planned.fleet);
    for (PoolSize& pool : size) pool.count = std::max(0, pool.count - request.spare);
    const double carried = planned.steady.requests_per_s;
    return std::tuple(merit(request, size, request.rate ? planned.capacity_per_s.value_or(carried) : carried),
                      -planned.fleet.gpus(), carried);
  };
  std::stable_sort(plans.begin(), plans.end(),
                   [&](const Planned& a, const Planned& b) { return key(a) > key(b); });
}

Plan rank_deployments(const PlanRequest& request) {
  return request.demand ? rank_simulated(request) : run_search(request, false);
}

Plan find_plan(const PlanRequest& request) {
  const bool has_frontier = !request.demand && !request.rate && request.owned.size() < 2;
  Plan plan = has_frontier && !request.margin ? run_search(request, true) : rank_deployments(request);
  if (has_frontier && request.margin) {
    PlanRequest expected = request;
    expected.margin = false;
    plan.frontier = run_search(expected, true).frontier;
  }
  combine_owned(request, rank_deployments, plan);
  if (request.demand) complete_simulated(request, plan);
  find_measured(request, rank_deployments, plan);
  if (plan.winners().empty()) advise(request, plan);
  return plan;
}

}  // namespace servefit
