#include "plan/sides.h"

#include "plan/budget.h"
#include "serving/root.h"

namespace servefit {
namespace {

Steady lone_state(const PlanRequest& /*request*/, const PrefillSide& side) {
  const Seconds ttft = side.pool.request() + side.pool.lone_service();
  return {.ttft = ttft, .e2e = ttft};
}

Steady lone_state(const PlanRequest& request, const DecodeSide& side) {
  return decoding_at(side.pool, request.traffic, 1);
}

// Waiting only shrinks as more workers pool their queues, so the largest possible pool gives the bound.
double bound_rate(const PlanRequest& request, const PrefillSide& side) {
  if (!request.limits.met(lone_state(request, side))) return 0;
  const int workers =
      std::max(1, budget_of(request, side.worker->platform->device()) / side.worker->layout.gpus());
  const double peak = side.pool.peak_rate();
  const auto strain = [&](double load) {
    const PrefillPool::Delay delay = side.pool.delay(load * peak * workers, workers);
    const Seconds ttft = side.pool.request() + delay.waiting + delay.service;
    return request.limits.strain({.ttft = ttft, .e2e = ttft});
  };
  return peak * std::max(1e-6, last_within(strain));
}

double bound_rate(const PlanRequest& request, const DecodeSide& side) {
  return fullest_decoding(side.pool, request.traffic, request.limits).requests_per_s;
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
      plan.rejected.push_back(options[i].rejection(limit_missed(limits, *quickest)));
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

Steady fullest_decoding(const DecodePool& pool, const Traffic& traffic, const Limits& limits) {
  if (!limits.met(decoding_at(pool, traffic, 1))) return {};
  const auto at = [&](double load) { return decoding_at(pool, traffic, load * pool.capacity()); };
  return at(last_within([&](double load) { return limits.strain(at(load)); }));
}

}  // namespace servefit
