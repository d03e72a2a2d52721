#include "plan/search.h"

#include "plan/advice.h"
#include "plan/aggregated.h"
#include "plan/disaggregated.h"

namespace servefit {
namespace {

Plan run_search(const PlanRequest& request, bool trace_frontier) {
  Plan plan;
  const bool decodes = request.traffic.osl > 1;
  if (request.mode == PlanMode::both || request.mode == PlanMode::agg)
    search_aggregated(request, trace_frontier && decodes, plan);
  if (request.mode != PlanMode::agg && (decodes || request.mode == PlanMode::prefill))
    search_disaggregated(request, trace_frontier, plan);
  std::stable_sort(plan.plans.begin(), plan.plans.end(), [&](const Deployment& a, const Deployment& b) {
    return std::tuple(merit(request, a), a.steady.requests_per_s, -a.fleet.gpus()) >
           std::tuple(merit(request, b), b.steady.requests_per_s, -b.fleet.gpus());
  });
  return plan;
}

}  // namespace

double merit(const PlanRequest& request, const Deployment& deployment) {
  const double rate = deployment.steady.requests_per_s;
  if (request.ranking == Ranking::cost) {
    const auto hourly = deployment.fleet.usd_per_hour();
    return hourly ? rate * 3600 / *hourly : 0;
  }
  return request.gpus ? rate : rate / deployment.fleet.gpus();
}

Plan rank_deployments(const PlanRequest& request) { return run_search(request, false); }

Plan find_plan(const PlanRequest& request) {
  Plan plan = run_search(request, true);
  if (plan.plans.empty()) advise(request, plan);
  return plan;
}

}  // namespace servefit
