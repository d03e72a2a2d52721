// For each worker the load climbs a coarse ladder. Latency grows with the load, so the edge of the limits is
// then bisected. Throughput nearly always grows too, but kernels have steps; where the ladder shows a dip, or
// the range is small, every load in between is tried.
#include "plan/aggregated.h"

#include <map>

#include "base/parallel.h"
#include "plan/frontier.h"
#include "serving/steady_mixed.h"

namespace servefit {
namespace {

struct Loaded {
  const Worker* worker = nullptr;
  bool batch_pinned = false;
  int count = 1;
  int clients = 0;  // on each worker
  Steady steady;
};

struct LayoutResult {
  Loaded best;
  Steady lone;
  std::vector<Loaded> points;
  std::int64_t priced = 0;
};

class LoadSearch {
 public:
  LoadSearch(const PlanRequest& request, Loaded base, LayoutResult& result)
      : request_(request), pool_(*base.worker, request.traffic), base_(base), result_(result) {}

  void run(bool trace_frontier) {
    const Limits& limits = request_.limits;
    const std::vector<int> ladder = load_ladder(pool_.capacity(), base_.worker->layout.dp);
    std::size_t top = 0;  // the rung that carries the most within the limits
    double most = 0;
    for (std::size_t rung = 0; rung < ladder.size(); ++rung) {
      const Loaded point = offer(ladder[rung]);
      if (rung == 0 &&
          (result_.lone.concurrency == 0 || limits.strain(point.steady) < limits.strain(result_.lone))) {
        result_.lone = point.steady;
      }
      if (limits.met(point.steady) && point.steady.requests_per_s > most) {
        most = point.steady.requests_per_s;
        top = rung;
      }
      const double ttft_strain = Limits{.ttft = limits.ttft}.strain(point.steady);
      if (trace_frontier && ttft_strain <= 1) result_.points.push_back(point);
      if ((trace_frontier ? ttft_strain : limits.strain(point.steady)) > 1.5) break;
    }
    if (most > 0)
      refine(ladder[top > 0 ? top - 1 : 0], ladder[top], ladder[std::min(top + 1, ladder.size() - 1)]);
  }

 private:
  // Prices a load, and keeps it if it is the layout's best so far.
  Loaded offer(int clients) {
    Loaded point = base_;
    point.clients = clients;
    point.steady = pool_.at(1.0 * clients * base_.count, base_.count);
    ++result_.priced;
    if (request_.limits.met(point.steady) && point.steady.requests_per_s > result_.best.steady.requests_per_s)
      result_.best = point;
    return point;
  }

  // Narrows in on the most throughput between the best rung's neighbours, halving the stride each time.
  void refine(int low, int best, int high) {
    double most = offer(best).steady.requests_per_s;
    const auto improves = [&](int clients) {
      const Steady steady = offer(clients).steady;
      if (!request_.limits.met(steady) || steady.requests_per_s <= most) return false;
      most = steady.requests_per_s;
      return true;
    };
    while (high - low > 8) {
      const bool upward = high - best >= best - low;
      const int middle = upward ? (best + high) / 2 : (low + best) / 2;
      if (improves(middle)) {
        (upward ? low : high) = std::exchange(best, middle);
      } else {
        (upward ? high : low) = middle;
      }
    }
    for (int clients = low + 1; clients < high; ++clients) {
      if (clients != best) offer(clients);
    }
  }

  const PlanRequest& request_;
  MixedPool pool_;
  Loaded base_;
  LayoutResult& result_;
};

Deployment deploy_loaded(const PlanRequest& request, const Loaded& point) {
  Worker worker = *point.worker;
  worker.count = point.count;
  if (!point.batch_pinned) worker.batch = (point.clients + worker.layout.dp - 1) / worker.layout.dp;
  return {Fleet{{std::move(worker)}}, request.traffic, point.steady};
}

void thin_to_frontier(const PlanRequest& request, std::vector<Loaded>& points) {
  keep_frontier(
      points, [](const Loaded& point) { return point.steady.tpot; },
      [&](const Loaded& point) {
        return point.steady.requests_per_s / request.gpus.value_or(point.count * point.worker->layout.gpus());
      });
}

}  // namespace

void search_aggregated(const PlanRequest& request, bool trace_frontier, Plan& plan) {
  const std::vector<LayoutOption> options = fitting_options(request, Role::both, plan.rejected);
  std::vector<LayoutResult> results(options.size());
  parallel_for(options.size(), [&](std::size_t i) {
    for (const Worker& worker : options[i].workers) {
      const int count =
          request.both.pins.workers.value_or(request.gpus ? *request.gpus / worker.layout.gpus() : 1);
      LoadSearch(request, {&worker, options[i].batch_pinned, count}, results[i]).run(trace_frontier);
    }
    thin_to_frontier(request, results[i].points);
  });

  std::map<std::string, std::vector<Loaded>> by_device;
  for (std::size_t i = 0; i < options.size(); ++i) {
    const LayoutResult& result = results[i];
    plan.candidates += result.priced;
    if (result.best.worker != nullptr) {
      plan.plans.push_back(deploy_loaded(request, result.best));
    } else {
      plan.rejected.push_back(options[i].rejection(limit_missed(request.limits, result.lone)));
    }
    auto& points = by_device[options[i].any().platform->device().name];
    points.insert(points.end(), result.points.begin(), result.points.end());
  }
  for (auto& [device, points] : by_device) {
    thin_to_frontier(request, points);
    for (const Loaded& point : points) plan.frontier.push_back(deploy_loaded(request, point));
  }
}

}  // namespace servefit
