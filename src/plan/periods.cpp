#include "plan/periods.h"

#include <cmath>

#include "base/parallel.h"
#include "plan/budget.h"

namespace servefit {

std::vector<PeriodNeed> size_each_period(const PlanRequest& request, const Fleet& fleet,
                                         std::atomic<std::int64_t>& runs) {
  const Demand demand = request.demand.value_or(Demand{});
  const Trace& trace = *demand.workload.trace;
  const double mean_rate = request.rate.value_or(1);
  const double speed = mean_rate / demand.recorded_rate().value_or(mean_rate);
  const auto rows =
      std::span(trace.rows).first(std::min<std::size_t>(trace.rows.size(), demand.workload.size()));
  const auto row_at = [&](Seconds time) {
    return static_cast<std::size_t>(std::ranges::lower_bound(rows, to_nanos(time), {}, &Trace::Row::arrival) -
                                    rows.begin());
  };
  const Seconds duration = from_nanos(rows.back().arrival);
  if (duration < demand.period || duration / demand.period >= kMostPeriods) return {};

  std::vector<PeriodNeed> periods(static_cast<std::size_t>(duration / demand.period) + 1);
  parallel_for(periods.size(), [&](std::size_t i) {
    PeriodNeed& period = periods[i];
    period.start = demand.period * static_cast<double>(i);
    const std::size_t first = row_at(period.start);
    const std::size_t last = row_at(demand.period * static_cast<double>(i + 1));
    const Seconds length = std::min(demand.period, duration - period.start + Seconds{speed / mean_rate});
    period.requests = static_cast<std::int64_t>(last - first);
    period.requests_per_s = static_cast<double>(period.requests) * speed / length.value;
    if (first == last) {
      period.workers.resize(fleet.pools.size());
      return;
    }

    PlanRequest own = request;
    own.gpus.reset();
    own.owned.clear();
    for (RoleSpace* space : {&own.both, &own.prefill, &own.decode}) space->pins.workers.reset();
    Demand& stretch = own.demand.emplace(demand);
    stretch.workload = {
        .trace = slice_trace(trace, first, last, speed), .prefix = demand.workload.prefix, .burstiness = 0};
    Fleet guess = fleet;
    for (Worker& pool : guess.pools)
      pool.count = static_cast<int>(
          std::clamp<double>(std::ceil(pool.count * period.requests_per_s / mean_rate), 1, kMostGpus));
    // Requests that all arrive at one instant have no rate of their own.
    const auto enough = Trials(own, runs).fewest_workers(guess, stretch.recorded_rate().value_or(1e9));
    if (!enough) return;
    for (const Worker& pool : enough->pools) period.workers.push_back(pool.count + request.spare);
    period.gpus = static_cast<int>(gpus_taken(request, size_of(*enough)));
  });
  return periods;
}

}  // namespace servefit
