#include "plan/sides.h"

#include "plan/budget.h"
#include "serving/root.h"

namespace servefit {
namespace {

Steady lone_state(const PlanRequest& request, const PrefillSide& side) {
  const Seconds ttft = side.pool.request() + side.pool.lone_service();
  return margin_of(request, side.worker).applied({.ttft = ttft, .e2e = ttft});
}

Steady lone_state(const PlanRequest& request, const DecodeSide& side) {
  return margin_of(request, side.worker).applied(decoding_at(side.pool, request.traffic, 1));
}

// Waiting only shrinks as more workers pool their queues, so the largest possible pool gives the bound.
double bound_rate(const PlanRequest& request, const PrefillSide& side) {
  if (!request.limits.met(lone_state(request, side))) return 0;
  const int workers =
      std::max(1, budget_of(request, side.worker->platform->device()) / side.worker->layout.gpus());
  const double peak = side.pool.peak_rate();
  const Margin margin = margin_of(request, side.worker);
  const auto strain = [&](double load) {
    const PrefillPool::Delay delay = side.pool.delay(load * peak * workers, workers);
    const Seconds ttft = side.pool.request() + delay.waiting + delay.service;
    return request.limits.strain(margin.applied({.ttft = ttft, .e2e = ttft}));
  };
  return peak * std::max(1e-6, last_within(strain)) / margin.pace;
}

double bound_rate(const PlanRequest& request, const DecodeSide& side) {
  return fullest_decoding(request, *side.worker, side.pool).requests_per_s;
}

template <class Pool>
std::vector<Side<Pool>> screened_sides(const PlanRequest& request, const std::vector<LayoutOption>& options,
                                       Plan& plan) {
  const Limits& limits = request.limits;
  std::vector<Side<Pool>> sides;
  for (std::size_t i = 0; i < options.size(); ++i) {
    std::optional<Steady> quickest;
    for (const Worker& worker : options[i].workers) {
      Side<Pool> side{&worker, i, Pool(worker, request.traffic)};
      side.rate = bound_rate(request, side);
      if (const Steady lone = lone_state(request, side); !quickest || lone.e2e < quickest->e2e)
        quickest = lone;
      sides.push_back(std::move(side));
    }
    if (quickest && !limits.met(*quickest))
      plan.rejected.push_back(options[i].rejection(limit_missed(request, *quickest)));
  }
  plan.candidates += std::ssize(sides);
  return sides;
}

}  // namespace

std::vector<PrefillSide> prefill_sides(const PlanRequest& request, const std::vector<LayoutOption>& options,
                                       Plan& plan) {
  return screened_sides<PrefillPool>(request, options, plan);
}

std::vector<DecodeSide> decode_sides(const PlanRequest& request, const std::vector<LayoutOption>& options,
                                     Plan& plan) {
  return screened_sides<DecodePool>(request, options, plan);
}

Steady decoding_at(const DecodePool& pool, const Traffic& traffic, double running) {
  const Seconds time = pool.decoding(running);
  return {running, running / time.value, {}, time / (traffic.osl - 1), time};
}

Steady fullest_decoding(const PlanRequest& request, const Worker& worker, const DecodePool& pool) {
  const Margin margin = margin_of(request, &worker);
  const auto at = [&](double running) { return margin.applied(decoding_at(pool, request.traffic, running)); };
  if (!request.limits.met(at(1))) return {};
  const double full = pool.capacity();
  return at(full * last_within([&](double load) { return request.limits.strain(at(load * full)); }));
}

}  // namespace servefit
