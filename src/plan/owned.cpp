// A router can divide traffic between deployments in any proportion, so their rates add. Two arrangements are
// compared: each device's own best deployment; and the best pair of pools on two devices, cut to the GPUs
// that it needs, with each device's remainder planned on its own. For a rate, devices are filled from the
// most efficient on, and the last one is sized for what is left.
#include "plan/owned.h"

#include "plan/budget.h"

namespace servefit {
namespace {

// A pair of pools gives up this share of its rate if that frees GPUs for another deployment.
constexpr double kPairSlack = 0.02;

const Device& device_of(const Worker& pool) { return pool.platform->device(); }

bool spans_devices(const Planned& planned) {
  return device_of(planned.fleet.pools.front()).name != device_of(planned.fleet.pools.back()).name;
}

double total_rate(std::span<const Planned> parts) {
  double total = 0;
  for (const Planned& part : parts) total += part.steady.requests_per_s;
  return total;
}

class OwnedSearch {
 public:
  OwnedSearch(const PlanRequest& request, const PlanSearch& search, Plan& plan)
      : request_(request), search_(search), plan_(plan) {}

  std::vector<Planned> most_traffic() {
    std::vector<Planned> apart;
    for (const auto& [device, gpus] : request_.owned) {
      const auto own = std::ranges::find_if(plan_.plans, [&, name = device](const Planned& planned) {
        return !spans_devices(planned) && device_of(planned.fleet.pools.front()).name == name;
      });
      if (own != plan_.plans.end()) apart.push_back(*own);
    }
    std::vector<Planned> paired = around_best_pair();
    return total_rate(paired) > total_rate(apart) ? paired : apart;
  }

  std::vector<Planned> for_rate(double rate) {
    std::vector<Planned> whole;
    for (const auto& [device, gpus] : request_.owned) add_best(on_device(device, gpus, {}), whole);
    std::ranges::stable_sort(whole, std::greater{}, [&](const Planned& part) {
      return part.steady.requests_per_s / total_expense({&part, 1});
    });
    std::vector<Planned> parts;
    for (const Planned& full : whole) {
      const double left = rate - total_rate(parts);
      const std::string& device = device_of(full.fleet.pools.front()).name;
      if (full.steady.requests_per_s < left ||
          !add_best(on_device(device, request_.owned.at(device), left), parts))
        parts.push_back(full);
      if (full.steady.requests_per_s >= left) return parts;
    }
    return {};
  }

  double total_expense(std::span<const Planned> parts) const {
    double total = 0;
    for (const Planned& part : parts)
      total += expense(request_, size_of(without_spares(request_, part.fleet)));
    return total;
  }

 private:
  PlanRequest on_device(const std::string& device, int gpus, std::optional<double> rate) const {
    PlanRequest narrow = request_;
    narrow.owned.clear();
    narrow.gpus = gpus;
    narrow.rate = rate;
    narrow.kept_splits = 1;
    if (!rate) narrow.ranking = Ranking::throughput;
    for (RoleSpace* space : {&narrow.both, &narrow.prefill, &narrow.decode})
      std::erase_if(space->platforms,
                    [&](const auto& platform) { return platform->device().name != device; });
    return narrow;
  }

  bool add_best(const PlanRequest& narrow, std::vector<Planned>& parts) {
    if (narrow.gpus < 1 || narrow.prefill.platforms.empty() || narrow.decode.platforms.empty()) return false;
    const Plan found = search_(narrow);
    plan_.candidates += found.candidates;
    plan_.simulations += found.simulations;
    if (found.best() != nullptr) parts.push_back(*found.best());
    return found.best() != nullptr;
  }

  std::vector<Planned> around_best_pair() {
    const auto best = std::ranges::find_if(plan_.plans, spans_devices);
    if (best == plan_.plans.end()) return {};
    PlanRequest trimmed = request_;
    trimmed.mode = PlanMode::disagg;
    trimmed.rate = best->steady.requests_per_s * (1 - kPairSlack);
    trimmed.kept_splits = 1;
    trimmed.prefill.platforms = {best->fleet.pools.front().platform};
    trimmed.decode.platforms = {best->fleet.pools.back().platform};
    std::vector<Planned> parts;
    if (!add_best(trimmed, parts)) return {};
    std::map<std::string, int> left = request_.owned;
    for (const Worker& pool : parts.front().fleet.pools)
      left.at(device_of(pool).name) -=
          static_cast<int>(gpus_taken(request_, {size_of(pool, pool.count - request_.spare)}));
    for (const auto& [device, gpus] : left) add_best(on_device(device, gpus, {}), parts);
    return parts;
  }

  const PlanRequest& request_;
  const PlanSearch& search_;
  Plan& plan_;
};

}  // namespace

void combine_owned(const PlanRequest& request, const PlanSearch& search, Plan& plan) {
  if (request.owned.size() < 2 || (!request.rate && !request.fills_budget())) return;
  OwnedSearch owned(request, search, plan);
  std::vector<Planned> parts = request.rate ? owned.for_rate(*request.rate) : owned.most_traffic();
  const std::span<const Planned> single = plan.winners();
  const bool better = request.rate
                          ? single.empty() || owned.total_expense(parts) < owned.total_expense(single)
                          : total_rate(parts) > total_rate(single);
  if (!better || parts.empty()) return;
  if (parts.size() > 1) {
    plan.parts = std::move(parts);
  } else {
    plan.plans.insert(plan.plans.begin(), std::move(parts.front()));
  }
}

}  // namespace servefit
