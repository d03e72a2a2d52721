#include "plan/pilot.h"

#include "plan/budget.h"

namespace servefit {
namespace {

// A run has at least so many requests, and so many times those that the fleet holds at once.
struct RunLength {
  double requests;
  double fillings;
};
constexpr RunLength kFullRun{100'000, 30};
constexpr RunLength kPilotRun{12'000, 10};
constexpr double kLongestRun = 5e6;
constexpr std::size_t kPilotRows = 30'000;
constexpr int kPilotGpus = 256;

// About how large the winner will be, from the most efficient worker that decodes.
struct Scale {
  double gpus = 1;
  double in_flight = 1;
};

Scale expected_scale(const PlanRequest& request, const std::vector<Entrant>& entrants) {
  Scale scale;
  double best = 0;
  for (const Entrant& entrant : entrants) {
    const int size = entrant.worker.layout.gpus();
    if (entrant.rate / size <= best) continue;
    best = entrant.rate / size;
    const double workers =
        request.rate ? *request.rate / entrant.rate : usual_workers(request, entrant.worker);
    scale = {workers * size, entrant.worker.role == Role::prefill
                                 ? workers
                                 : workers * entrant.running * entrant.worker.layout.dp};
  }
  return scale;
}

void set_run_length(Demand& demand, RunLength length, double in_flight) {
  if (demand.recorded_rate()) return;
  demand.workload.requests =
      static_cast<std::int64_t>(std::clamp(length.fillings * in_flight, length.requests, kLongestRun));
}

std::shared_ptr<const Trace> busiest_stretch(const Trace& trace) {
  const auto span_from = [&](std::size_t row) {
    return trace.rows[row + kPilotRows - 1].arrival - trace.rows[row].arrival;
  };
  std::size_t first = 0;
  for (std::size_t row = 0; row + kPilotRows <= trace.rows.size(); ++row) {
    if (span_from(row) > 0 && (span_from(first) == 0 || span_from(row) < span_from(first))) first = row;
  }
  return slice_trace(trace, first, first + kPilotRows);
}

}  // namespace

Pilot make_pilot(const PlanRequest& request, const std::vector<Entrant>& entrants) {
  const Scale scale = expected_scale(request, entrants);
  Demand demand = request.demand.value_or(Demand{});
  if (demand.workload.requests == 0) set_run_length(demand, kFullRun, scale.in_flight);
  Pilot pilot{request, request};
  pilot.full.demand = demand;
  PlanRequest& small = pilot.request;
  const bool pinned = small.both.pins.workers || small.prefill.pins.workers || small.decode.pins.workers;
  if (scale.gpus >= 2 * kPilotGpus && !pinned) {
    pilot.share = kPilotGpus / scale.gpus;
    const auto shrink = [&](int gpus) {
      return std::max(std::min(gpus, kPilotGpus / 2), static_cast<int>(gpus * pilot.share));
    };
    if (small.gpus) small.gpus = shrink(*small.gpus);
    for (auto& [device, gpus] : small.owned) gpus = shrink(gpus);
    small.spare = static_cast<int>(small.spare * pilot.share);
  }
  const Workload whole = demand.workload;
  if (const auto recorded = demand.recorded_rate();
      recorded && whole.requests == 0 && whole.trace->rows.size() > 2 * kPilotRows) {
    demand.workload.trace = busiest_stretch(*whole.trace);
    pilot.peak = demand.recorded_rate().value_or(*recorded) / *recorded;
  }
  set_run_length(demand, kPilotRun, scale.in_flight * pilot.share);
  demand.workload.requests = std::min(demand.workload.requests, whole.requests);
  if (small.rate) *small.rate *= pilot.share * pilot.peak;
  pilot.differs = pilot.share != 1 || demand.workload.size() != whole.size();
  small.demand = std::move(demand);
  return pilot;
}

std::optional<Finalist> at_full_size(const Pilot& pilot, Finisher finisher) {
  finisher.rate /= pilot.peak;
  if (pilot.share == 1) return finisher;
  std::vector<Entrant> entrants;
  for (const Worker& pool : finisher.fleet.pools) entrants.push_back({pool, finisher.rate / pool.count});
  return make_finalist(pilot.full, entrants.front(), entrants.size() > 1 ? &entrants.back() : nullptr);
}

}  // namespace servefit
