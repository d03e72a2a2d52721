#include "plan/trials.h"

#include <cmath>
#include <map>

#include "plan/budget.h"
#include "plan/gallop.h"
#include "plan/margin.h"

namespace servefit {
namespace {

// A search for a rate looks this far below and above its guess, and one for workers this far above.
constexpr double kRateBelow = 256;
constexpr double kRateAbove = 8;
constexpr int kWorkersAbove = 16;
constexpr std::int64_t kMostDrawnAlone = 100'000;
// The number of simulations is not known ahead; progress is half way at this many.
constexpr double kUsualRuns = 100;

// To four digits, so that a printed rate can be typed back in.
double round_rate(double rate) {
  const double scale = std::pow(10, 3 - std::floor(std::log10(rate)));
  return std::round(rate * scale) / scale;
}

// Gathers the latencies of a run that may be repeated, for a percentile that the simulator does not report.
class TailLog {
 public:
  void add(const RequestRecord& record) {
    const auto index = static_cast<std::size_t>(record.index);
    if (index >= latencies_.size()) latencies_.resize(index + 1);
    latencies_[index] = {};
    if (record.refusal != Refusal::none) return;
    latencies_[index] = {record.ttft(), record.output > 1 ? record.tpot() : Seconds{}, record.e2e()};
  }

  Tails tails(const SimResult& result, const SimOptions& options) const {
    const auto at_percentile = [&](std::size_t which) {
      std::vector<double> values;
      for (auto i = static_cast<std::size_t>(options.warm_up); i < latencies_.size(); ++i) {
        if (const Seconds time = latencies_[i].at(which); time > Seconds{}) values.push_back(time.value);
      }
      return Seconds{values.empty() ? 0 : percentile(values, options.percentile)};
    };
    return {result.requests,
            result.rejected,
            result.within_limits,
            result.ttft_s,
            result.tpot_s,
            result.e2e_s,
            {.ttft = at_percentile(0), .tpot = at_percentile(1), .e2e = at_percentile(2)}};
  }

 private:
  std::vector<std::array<Seconds, 3>> latencies_;  // TTFT, TPOT and end to end; zero if there is none
};

class WorkerSearch {
 public:
  WorkerSearch(const Trials& trials, Fleet fleet, double rate, double cap)
      : trials_(trials), fleet_(std::move(fleet)), rate_(rate), cap_(cap) {
    for (std::size_t i = 0; i < fleet_.pools.size(); ++i) {
      pins_.at(i) = trials.request().space(fleet_.pools[i].role).pins.workers;
      guess_.at(i) = pins_.at(i).value_or(fleet_.pools[i].count);
    }
    lead_ = fleet_.pools.size() == 2 && (pins_[0] || (!pins_[1] && guess_[1] > guess_[0])) ? 1 : 0;
  }

  // Pools grow in proportion until they hold, and then each is cut on its own.
  std::optional<Fleet> run() {
    const int most = largest(lead_, [&](int n) { return in_proportion(n); });
    if (most < 1) return {};
    Counts counts = in_proportion(most);
    if (const std::size_t other = 1 - lead_; guess_.at(other) > 0 && !pins_.at(other))
      counts.at(other) = largest(other, [&](int n) { return with(counts, other, n); });
    if (!holds(counts)) return {};
    const auto fewer =
        least_passing(1, guess_.at(lead_), most, [&](int n) { return holds(in_proportion(n)); });
    if (fewer) counts = in_proportion(*fewer);
    for (Counts before{}; before != counts;) {
      before = counts;
      for (std::size_t i = 0; i < fleet_.pools.size(); ++i) {
        if (pins_.at(i)) continue;
        const auto enough = [&](int n) { return holds(with(counts, i, n)); };
        counts.at(i) = least_passing(1, counts.at(i), counts.at(i), enough).value_or(counts.at(i));
      }
    }
    return fleet_at(counts);
  }

 private:
  using Counts = std::array<int, 2>;

  static Counts with(Counts counts, std::size_t pool, int n) {
    counts.at(pool) = n;
    return counts;
  }

  Counts in_proportion(int n) const {
    const auto count = [&](std::size_t i) {
      return pins_.at(i).value_or(static_cast<int>(std::ceil(1.0 * n * guess_.at(i) / guess_.at(lead_))));
    };
    return {count(0), count(1)};
  }

  template <class CountsAt>
  int largest(std::size_t pool, CountsAt counts_at) {
    const auto too_dear = [&](int n) {
      const FleetSize size = size_of(fleet_at(counts_at(n)));
      return !affordable(trials_.request(), size) || expense(trials_.request(), size) >= cap_ * (1 - 1e-9);
    };
    const int most = std::min(kMostGpus, kWorkersAbove * (guess_.at(pool) + 1));
    return least_passing(1, guess_.at(pool), most, too_dear).value_or(most + 1) - 1;
  }

  const Fleet& fleet_at(const Counts& counts) {
    for (std::size_t i = 0; i < fleet_.pools.size(); ++i) fleet_.pools[i].count = counts.at(i);
    return fleet_;
  }

  bool holds(const Counts& counts) {
    const auto [known, fresh] = known_.try_emplace(counts);
    if (fresh) known->second = trials_.holds(fleet_at(counts), rate_);
    return known->second;
  }

  const Trials& trials_;
  Fleet fleet_;
  double rate_;
  double cap_;
  std::array<std::optional<int>, 2> pins_;
  Counts guess_{};
  std::size_t lead_;  // the pool whose count is stepped: the larger one that is free
  std::map<Counts, bool> known_;
};

}  // namespace

Trials::Trials(PlanRequest request, std::atomic<std::int64_t>& runs)
    : request_(std::move(request)), demand_(request_.demand.value_or(Demand{})), runs_(runs) {}

SimOptions Trials::options(const Limits& limits) const {
  const auto done = static_cast<double>(++runs_);
  if (demand_.progress) demand_.progress("simulating finalists", done / (done + kUsualRuns));
  return {.routing = demand_.routing,
          .ttft_limit = limits.ttft,
          .tpot_limit = limits.tpot,
          .e2e_limit = limits.e2e,
          .percentile = demand_.percentile};
}

// As `servefit simulate` runs it: a trace at its own rate once, and at another until the queue is steady. A
// fleet that is slower by `pace` behaves as one whose traffic is that much faster.
SimResult Trials::run(const Fleet& fleet, double rate, SimOptions& options, double pace) const {
  Workload workload = demand_.workload;
  const auto recorded = demand_.recorded_rate();
  if (rate * pace != recorded) workload.requests_per_s = rate * pace;
  return recorded && rate != recorded && workload.requests == 0
             ? simulate_until_steady(fleet, workload, options)
             : simulate(fleet, workload, options);
}

bool Trials::holds(const Fleet& fleet, double rate) const {
  SimOptions quick = options(limits_with_margin(request_, fleet));
  quick.detail = SimDetail::means;
  quick.stop_when_missed = true;
  return run(fleet, rate, quick, margin_of(request_, fleet).pace).holds;
}

std::optional<double> Trials::highest_rate(const Fleet& fleet, double guess, double precision,
                                           double floor) const {
  if (floor > 0 && !holds(fleet, floor)) return {};
  const auto step_of = [&](double rate) { return static_cast<int>(std::floor(std::log(rate) / precision)); };
  const auto rate_of = [&](int step) { return round_rate(std::exp(step * precision)); };
  const double slowest = 8 * static_cast<double>(demand_.workload.size()) / kMaxWorkloadSpan.value;
  const int low = step_of(floor > 0 ? floor : std::max(slowest, guess / kRateBelow)) + 1;
  const int high = std::max(low, step_of(std::max(floor, guess) * kRateAbove));
  const int stride = std::max(2, static_cast<int>(0.06 / precision));
  const int start = floor > 0 ? std::max(low + stride / 2, step_of(guess)) : step_of(guess);
  const int failed = least_passing(
                         low, start, high, [&](int step) { return !holds(fleet, rate_of(step)); }, stride)
                         .value_or(high + 1);
  if (failed > low) return std::max(floor, rate_of(failed - 1));
  return floor > 0 ? std::optional(floor) : std::nullopt;
}

std::optional<Fleet> Trials::fewest_workers(Fleet fleet, double rate, double cap) const {
  return WorkerSearch(*this, std::move(fleet), rate, cap).run();
}

Planned Trials::record(const Fleet& fleet, double rate) const {
  Planned planned{{fleet, request_.traffic}};
  add_reserves(request_, planned.fleet);
  TailLog log;
  SimOptions watched = options(request_.limits);
  watched.on_request = [&](const RequestRecord& record) { log.add(record); };
  SimResult result = run(planned.fleet, rate, watched);
  // More workers can thin out a prefix cache's hits. Then the spares are better left on standby.
  if (!result.holds) result = run(fleet, rate, watched);
  planned.tails = log.tails(result, watched);
  planned.traffic.prefix =
      std::min(planned.traffic.isl - 1,
               static_cast<int>(result.cached_tokens / std::max<std::int64_t>(1, result.completed)));
  const Seconds tpot{result.tpot_s.count > 0 ? result.tpot_s.mean : 0};
  planned.steady = {rate * result.e2e_s.mean, rate, Seconds{result.ttft_s.mean}, tpot,
                    Seconds{result.e2e_s.mean}};
  if (!request_.rate) planned.capacity_per_s = rate;
  return planned;
}

Tails Trials::alone(const Fleet& fleet, std::vector<Obstacle>& obstacles) const {
  Workload workload = demand_.workload;
  workload.clients = 1;
  workload.requests_per_s.reset();
  const std::int64_t most = workload.trace ? std::ssize(workload.trace->rows) : kMostDrawnAlone;
  workload.requests = workload.requests > 0 ? std::min(workload.requests, most) : most;
  TailLog log;
  SimOptions watched = options(limits_with_margin(request_, fleet));
  watched.on_request = [&](const RequestRecord& record) {
    log.add(record);
    if (record.refusal != Refusal::none) {
      obstacles.push_back({record.index, record.input, record.output});
    } else if (watched.ttft_limit && record.ttft() > *watched.ttft_limit) {
      obstacles.push_back({record.index, record.input, record.output, record.ttft()});
    }
  };
  const SimResult result = simulate(fleet, workload, watched);
  std::ranges::stable_sort(obstacles, std::greater{}, &Obstacle::input);
  return log.tails(result, watched);
}

}  // namespace servefit
