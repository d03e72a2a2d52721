// Workers are alike and independent, so the search is over the clients of one. The load climbs a coarse
// ladder until it is well past the limits, and then narrows in around the rung that carried the most.
#include "plan/aggregated.h"

#include "base/parallel.h"
#include "plan/budget.h"
#include "plan/frontier.h"
#include "plan/margin.h"
#include "serving/steady_mixed.h"

namespace servefit {
namespace {

// Latency does not always grow with the load, so the ladder goes on until a limit is missed by this factor.
constexpr double kHopelessStrain = 1.5;
// A range of loads this short is tried whole.
constexpr int kShortRange = 8;

struct Loaded {
  const Worker* worker = nullptr;
  Steady steady;  // of one worker
};

struct LayoutResult {
  Loaded best;
  std::optional<Steady> lone;  // one client on the worker that strains the limits least
  std::vector<Loaded> points;
  std::int64_t priced = 0;
};

class LoadSearch {
 public:
  LoadSearch(const PlanRequest& request, const Worker& worker, LayoutResult& result)
      : limits_(request.limits),
        margin_(margin_of(request, &worker)),
        worker_(worker),
        pool_(worker, request.traffic),
        result_(result) {}

  void run(bool trace_frontier) {
    const std::vector<int> ladder = load_ladder(pool_.capacity(), worker_.layout.dp);
    std::size_t top = 0;
    for (std::size_t rung = 0; rung < ladder.size(); ++rung) {
      const Steady steady = price(ladder[rung]);
      if (rung == 0 && (!result_.lone || limits_.strain(steady) < limits_.strain(*result_.lone)))
        result_.lone = steady;
      if (keep(steady)) top = rung;
      const double ttft_strain = Limits{.ttft = limits_.ttft}.strain(steady);
      if (trace_frontier && ttft_strain <= 1) result_.points.push_back({&worker_, steady});
      if ((trace_frontier ? ttft_strain : limits_.strain(steady)) > kHopelessStrain) break;
    }
    if (best_.requests_per_s <= 0) return;
    refine(ladder[top > 0 ? top - 1 : 0], ladder[top], ladder[std::min(top + 1, ladder.size() - 1)]);
    if (best_.requests_per_s > result_.best.steady.requests_per_s) result_.best = {&worker_, best_};
  }

 private:
  Steady price(int clients) {
    ++result_.priced;
    return margin_.applied(pool_.at(clients, 1));
  }

  bool keep(const Steady& steady) {
    if (!limits_.met(steady) || steady.requests_per_s <= best_.requests_per_s) return false;
    best_ = steady;
    return true;
  }

  void refine(int low, int best, int high) {
    while (high - low > kShortRange) {
      const bool upward = high - best >= best - low;
      const int middle = upward ? (best + high) / 2 : (low + best) / 2;
      if (keep(price(middle))) {
        (upward ? low : high) = std::exchange(best, middle);
      } else {
        (upward ? high : low) = middle;
      }
    }
    for (int clients = low + 1; clients < high; ++clients) {
      if (clients != best) keep(price(clients));
    }
  }

  const Limits& limits_;
  Margin margin_;
  const Worker& worker_;
  MixedPool pool_;
  LayoutResult& result_;
  Steady best_;
};

Planned deploy_loaded(const PlanRequest& request, const Loaded& point, int count) {
  Worker worker = *point.worker;
  worker.count = count;
  worker.batch = batch_for(request, worker, point.steady.concurrency);
  Steady steady = point.steady;
  steady.concurrency *= count;
  steady.requests_per_s *= count;
  return {{Fleet{{std::move(worker)}}, request.traffic, steady}};
}

void add_layout(const PlanRequest& request, const LayoutOption& option, const LayoutResult& result,
                Plan& plan) {
  plan.candidates += result.priced;
  if (result.best.worker == nullptr) {
    plan.rejected.push_back(option.rejection(limit_missed(request, result.lone.value_or(Steady{}))));
    return;
  }
  const Worker& worker = *result.best.worker;
  const double each = result.best.steady.requests_per_s;
  const auto count = workers_for(request, worker, each);
  if (count) {
    plan.plans.push_back(deploy_loaded(request, result.best, *count));
  } else {
    plan.rejected.push_back(option.rejection(rate_missed(request, worker, each)));
  }
}

void thin_to_frontier(const PlanRequest& request, std::vector<Loaded>& points) {
  keep_frontier(
      points, [](const Loaded& point) { return point.steady.tpot; },
      [&](const Loaded& point) {
        const Worker& worker = *point.worker;
        return point.steady.requests_per_s *
               (request.gpus ? usual_workers(request, worker) : 1.0 / worker.layout.gpus());
      });
}

}  // namespace

Steady best_load(const PlanRequest& request, const Worker& worker) {
  LayoutResult result;
  LoadSearch(request, worker, result).run(false);
  return result.best.steady;
}

void search_aggregated(const PlanRequest& request, bool trace_frontier, Plan& plan) {
  const std::vector<LayoutOption> options = fitting_options(request, Role::both, plan.rejected);
  std::vector<LayoutResult> results(options.size());
  parallel_for(options.size(), [&](std::size_t i) {
    for (const Worker& worker : options[i].workers)
      LoadSearch(request, worker, results[i]).run(trace_frontier);
    thin_to_frontier(request, results[i].points);
  });
  for (std::size_t i = 0; i < options.size(); ++i) add_layout(request, options[i], results[i], plan);

  for (const auto& platform : request.both.platforms) {
    std::vector<Loaded> points;
    for (std::size_t i = 0; i < options.size(); ++i) {
      if (options[i].any().platform == platform)
        points.insert(points.end(), results[i].points.begin(), results[i].points.end());
    }
    thin_to_frontier(request, points);
    for (const Loaded& point : points)
      plan.frontier.push_back(deploy_loaded(request, point, usual_workers(request, *point.worker)));
  }
}

}  // namespace servefit
