#include "plan/obstacles.h"

#include <fmt/core.h>

#include "base/text.h"
#include "plan/advice.h"
#include "plan/margin.h"

namespace servefit {
namespace {

std::string describe_obstacles(const std::vector<Obstacle>& obstacles, const Tails& tails,
                               const Demand& demand, const Fleet& fleet) {
  const auto count = [](auto n) { return format_count(static_cast<double>(n)); };
  const Worker& worker = fleet.pools.front();
  const std::int64_t slow = std::ssize(obstacles) - tails.rejected;
  std::string text;
  if (tails.rejected > 0) {
    text = fmt::format("{} are longer than a worker's maximum of {} tokens{}", count(tails.rejected),
                       format_count(worker.max_model_len), slow > 0 ? ", and " : "");
  }
  if (slow > 0) {
    text += fmt::format("{} with prompts of {} tokens or more miss the TTFT limit even alone on {} of {}",
                        count(slow), format_count(obstacles.back().input), describe(worker.layout),
                        worker.platform->device().name);
  }
  text = fmt::format("Of {} requests, {}: {:.3g}%, where p{:g} allows {:g}%.", count(tails.requests), text,
                     100.0 * static_cast<double>(obstacles.size()) / static_cast<double>(tails.requests),
                     demand.percentile, 100 - demand.percentile);
  for (std::size_t i = 0; demand.workload.trace && i < std::min<std::size_t>(3, obstacles.size()); ++i) {
    const Obstacle& obstacle = obstacles[i];
    text += fmt::format("{} request {} ({} tokens{}){}", i == 0 ? " The longest:" : ",", obstacle.index,
                        format_count(obstacle.input),
                        obstacle.least_ttft ? ", " + format_time(*obstacle.least_ttft) : "",
                        i == 2 || i + 1 == obstacles.size() ? "." : "");
  }
  return text;
}

}  // namespace

void explain_worker_size(const Trials& trials, const std::vector<TooSlow>& too_slow,
                         const std::vector<Entrant>& entrants, Plan& plan) {
  const Worker& winner = plan.best()->fleet.pools.front();
  int smallest = winner.layout.gpus();
  for (const Entrant& entrant : entrants) {
    if (entrant.worker.platform == winner.platform)
      smallest = std::min(smallest, entrant.worker.layout.gpus());
  }
  const TooSlow* quickest = nullptr;
  for (const TooSlow& slow : too_slow) {
    if (slow.worker.platform != winner.platform || slow.worker.layout.gpus() >= smallest) continue;
    if (quickest == nullptr || slow.ttft < quickest->ttft) quickest = &slow;
  }
  if (quickest == nullptr) return;
  const Fleet fleet{{quickest->worker}};
  const Tails tails = trials.alone(fleet, plan.obstacles);
  if (plan.obstacles.empty()) return;
  plan.advice = fmt::format("Long prompts need workers of {} GPUs or more. {}", smallest,
                            describe_obstacles(plan.obstacles, tails, trials.demand(), fleet));
}

std::optional<std::string> fault_alone(const PlanRequest& request, const Fleet& fleet, Plan& plan) {
  std::atomic<std::int64_t> runs = 0;
  const Trials trials(request, runs);
  const Demand& demand = trials.demand();
  std::vector<Obstacle> obstacles;
  const Tails tails = trials.alone(fleet, obstacles);
  ++plan.simulations;
  const double allowed = (100 - demand.percentile) / 100 * static_cast<double>(tails.requests - 1);
  std::string text;
  std::string_view remedy;
  if (static_cast<double>(obstacles.size()) > allowed &&
      (tails.rejected > 0 || demand.tail.isl > request.traffic.isl)) {
    text = "Long requests alone make it impossible. " + describe_obstacles(obstacles, tails, demand, fleet) +
           " ";
    plan.obstacles = std::move(obstacles);
    if (tails.rejected == 0) remedy = "Raise --ttft, lower --percentile, or serve these prompts elsewhere.";
  }
  if (const Steady least = margin_of(request, fleet).applied(tails.at_percentile);
      !request.limits.met(least)) {
    text += fmt::format("At p{:g}, {} ", demand.percentile, least_possible(request, least));
  }
  text += remedy;
  return text.empty() ? std::nullopt : std::optional(std::string(trim(text)));
}

}  // namespace servefit
