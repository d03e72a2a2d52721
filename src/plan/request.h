#pragma once

#include <optional>
#include <vector>

#include "serving/estimate.h"

namespace servefit {

/// What the user fixed of a pool. The rest is searched, or takes its default.
struct PoolChoice {
  std::optional<int> workers;
  std::optional<int> tp;
  std::optional<int> pp;
  std::optional<int> dp;
  std::optional<int> cp;
  std::optional<int> ep;
  std::optional<int> batch;
  std::optional<int> step_tokens;

  bool any() const { return workers || tp || pp || dp || cp || ep || batch || step_tokens; }
  /// These values, with `base` filling the gaps.
  PoolChoice over(const PoolChoice& base) const {
    const auto pick = [](std::optional<int> own, std::optional<int> other) { return own ? own : other; };
    return {pick(workers, base.workers), pick(tp, base.tp),
            pick(pp, base.pp),           pick(dp, base.dp),
            pick(cp, base.cp),           pick(ep, base.ep),
            pick(batch, base.batch),     pick(step_tokens, base.step_tokens)};
  }
};

/// Upper limits on mean latencies.
struct Limits {
  std::optional<Seconds> ttft;
  std::optional<Seconds> tpot;
  std::optional<Seconds> e2e;

  /// The largest of latency over limit: at most 1 when all are met.
  double strain(const Steady& steady) const {
    return std::max(
        {ttft ? steady.ttft / *ttft : 0, tpot ? steady.tpot / *tpot : 0, e2e ? steady.e2e / *e2e : 0});
  }
  bool met(const Steady& steady) const { return strain(steady) <= 1; }
};

enum class PlanMode : std::uint8_t { both, agg, disagg, prefill, decode };
enum class Ranking : std::uint8_t { throughput, cost };

/// The platforms that may fill one role, and what is pinned for it.
struct RoleSpace {
  std::vector<std::shared_ptr<const Platform>> platforms;
  PoolChoice pins;
};

struct PlanRequest {
  RoleSpace both;
  RoleSpace prefill;
  RoleSpace decode;
  Traffic traffic;
  Limits limits;
  std::optional<int> gpus;  ///< absent: rank by requests/s per GPU
  PlanMode mode = PlanMode::both;
  Ranking ranking = Ranking::throughput;
  std::optional<double> memory_fraction;
  std::optional<int> max_model_len;  ///< absent: the traffic's length
  /// Disaggregated plans to keep for each pair of devices: the best of this many decode layouts.
  std::size_t kept_splits = 8;

  const Platform& any_platform() const {
    return *(prefill.platforms.empty() ? decode : prefill).platforms.front();
  }
  const RoleSpace& space(Role role) const {
    return role == Role::both ? both : (role == Role::prefill ? prefill : decode);
  }
};

}  // namespace servefit
