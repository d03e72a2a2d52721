#include "serving/estimate.h"

#include "serving/steady_mixed.h"
#include "serving/steady_split.h"

namespace servefit {
namespace {

Steady solve(const Fleet& fleet, const Traffic& traffic, double concurrency, LatencyBreakdown* breakdown) {
  if (const Worker* both = fleet.find(Role::both))
    return MixedPool(*both, traffic).at(concurrency, both->count, breakdown);
  const Worker* prefill = fleet.find(Role::prefill);
  const Worker* decode = fleet.find(Role::decode);
  std::optional<PrefillPool> prompts;
  std::optional<DecodePool> tokens;
  if (prefill != nullptr) prompts.emplace(*prefill, traffic);
  if (decode != nullptr) tokens.emplace(*decode, traffic);
  return join_pools(prefill, prompts ? &*prompts : nullptr, decode, tokens ? &*tokens : nullptr, traffic)
      .at(concurrency, breakdown);
}

}  // namespace

Steady estimate(const Fleet& fleet, const Traffic& traffic, double concurrency) {
  return solve(fleet, traffic, concurrency, nullptr);
}

LatencyBreakdown explain(const Fleet& fleet, const Traffic& traffic, double concurrency) {
  LatencyBreakdown breakdown;
  solve(fleet, traffic, concurrency, &breakdown);
  return breakdown;
}

int running_limit(const Worker& worker, const Traffic& traffic) {
  return std::clamp(worker.memory.cache.sequences(traffic.length()), 1, worker.batch);
}

}  // namespace servefit
