#include "plan/advice.h"

#include <fmt/core.h>

#include "base/text.h"
#include "plan/layouts.h"

namespace servefit {
namespace {

struct LoneWorker {
  Worker worker;
  Steady steady;
};

// Every worker that fits, with what one request alone on it would see.
std::vector<LoneWorker> lone_workers(const PlanRequest& request, Role role) {
  std::vector<Rejection> ignored;
  std::vector<LoneWorker> result;
  for (const LayoutOption& option : fitting_options(request, role, ignored)) {
    for (Worker worker : option.workers) {
      worker.count = request.space(role).pins.workers.value_or(1);
      if (!option.batch_pinned) worker.batch = 1;
      result.push_back({worker, estimate(Fleet{{worker}}, request.traffic, 1)});
    }
  }
  return result;
}

// A request alone sees the least latency that a fleet can give. Finds the fleet that strains the limits
// least, and the smallest that meets them.
class LoneSearch {
 public:
  explicit LoneSearch(const PlanRequest& request) : request_(request) {
    const PlanMode mode = request.mode;
    if (mode != PlanMode::disagg) {
      const Role role =
          mode == PlanMode::prefill ? Role::prefill : (mode == PlanMode::decode ? Role::decode : Role::both);
      for (const LoneWorker& lone : lone_workers(request, role)) offer(lone.steady, {&lone.worker});
    }
    if ((mode != PlanMode::disagg && mode != PlanMode::both) || request.traffic.osl < 2) return;
    const auto decodes = lone_workers(request, Role::decode);
    for (const LoneWorker& prefill : lone_workers(request, Role::prefill)) {
      for (const LoneWorker& decode : decodes) {
        offer({.ttft = prefill.steady.ttft,
               .tpot = decode.steady.tpot,
               .e2e = prefill.steady.e2e + decode.steady.e2e},
              {&prefill.worker, &decode.worker});
      }
    }
  }

  std::optional<Deployment> nearest;
  std::optional<Deployment> smallest;

 private:
  // `hope` is no worse than the fleet's real figures, which are worked out only if it could be kept.
  void offer(const Steady& hope, std::initializer_list<const Worker*> pools) {
    const Limits& limits = request_.limits;
    int gpus = 0;
    for (const Worker* pool : pools) gpus += pool->gpus();
    if (request_.gpus && gpus > *request_.gpus) return;
    const auto nearer = [&](const Steady& steady) {
      return !nearest || limits.strain(steady) < limits.strain(nearest->steady);
    };
    const auto smaller = [&](const Steady& steady) {
      return limits.met(steady) && (!smallest || gpus < smallest->fleet.gpus());
    };
    if (!nearer(hope) && !smaller(hope)) return;

    Deployment trial{.traffic = request_.traffic};
    for (const Worker* pool : pools) trial.fleet.pools.push_back(*pool);
    if (pools.size() == 2 && transfer_fault(trial.fleet.pools[0], trial.fleet.pools[1])) return;
    trial.steady = estimate(trial.fleet, trial.traffic, 1);
    if (smaller(trial.steady)) smallest = trial;
    if (nearer(trial.steady)) nearest = trial;
  }

  const PlanRequest& request_;
};

// "TPOT 4.10 ms" and "--tpot 4.11", for each limit that is missed.
std::pair<std::string, std::string> missed_limits(const Limits& limits, const Steady& steady) {
  std::string figures;
  std::string flags;
  for (const auto& [name, flag, limit, least] :
       {std::tuple{"TTFT", "ttft", limits.ttft, steady.ttft},
        std::tuple{"TPOT", "tpot", limits.tpot, steady.tpot},
        std::tuple{"end-to-end time", "e2e", limits.e2e, steady.e2e}}) {
    if (!limit || least <= *limit) continue;
    figures += fmt::format("{}{} {}", figures.empty() ? "" : " with ", name, format_time(least));
    flags += fmt::format("{}--{} {}", flags.empty() ? "" : " ", flag, std::ceil(to_ms(least) * 100) / 100);
  }
  return {figures, flags};
}

}  // namespace

void advise(const PlanRequest& request, Plan& plan) {
  plan.nearest = LoneSearch(request).nearest;
  if (plan.nearest) {
    const auto [figures, flags] = missed_limits(request.limits, plan.nearest->steady);
    plan.advice = fmt::format("{} is the least possible{}; {} would allow it.", figures,
                              request.gpus ? fmt::format(" on {} GPUs", *request.gpus) : "", flags);
  } else {
    plan.advice = request.gpus ? fmt::format("No deployment fits on {} GPU{}.", *request.gpus,
                                             *request.gpus > 1 ? "s" : "")
                               : "No deployment fits.";
  }

  PlanRequest unbounded = request;
  unbounded.gpus.reset();
  const LoneSearch larger(unbounded);
  if (larger.smallest) {
    plan.advice += fmt::format(" Meeting the limits needs {} GPUs.", larger.smallest->fleet.gpus());
  } else if (larger.nearest) {
    plan.advice += fmt::format(
        " More GPUs cannot meet the limits: with up to {} a worker the best is {}. Try a faster device or "
        "narrower formats.",
        kLargestWorker, missed_limits(request.limits, larger.nearest->steady).first);
  } else if (!plan.rejected.empty()) {
    const Rejection& last = plan.rejected.back();
    plan.advice += fmt::format(" With {}, {}.", describe(last.layout), last.reason);
  }
}

}  // namespace servefit
