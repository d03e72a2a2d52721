// The event loop. Time moves to the earliest of the next arrival, a timer and a worker's wake; at equal times
// in that order, so that requests which arrive together share a step.
//
// A disaggregated request is prefilled, then waits for room on a decode rank while the prefill rank keeps its
// cache, then is copied. Each rank's link carries one copy at a time. The client gets the first token when
// the request joins a decode step. Time outside the scheduler holds no GPU, so it is added at the end.
#include "sim/simulate.h"

#include <queue>
#include <stdexcept>

#include "base/error.h"
#include "sim/instance.h"

namespace servefit {
namespace {

/// The attention ranks that requests are routed to, for prefill or for decode.
struct Tier {
  struct Target {
    std::size_t worker;
    std::size_t rank;
    Nanos link_free = 0;
  };
  std::vector<Target> targets;
  std::optional<Router> router;
};

struct Timer {
  enum class Kind : std::uint8_t { send, copied, handed_over };
  Nanos time;
  std::int64_t order;
  Kind kind;
  Sequence* sequence;
  bool operator<(const Timer& other) const {
    return time != other.time ? time > other.time : order > other.order;
  }
};

std::size_t count_workers(const Fleet& fleet) {
  std::int64_t workers = 0;
  std::int64_t gpus = 0;
  for (const Worker& pool : fleet.pools) {
    workers += pool.count;
    gpus += std::int64_t{pool.count} * pool.layout.gpus();
  }
  if (workers < 1 || gpus > kMaxSimulatedGpus)
    throw InputError("a simulated fleet has from 1 to 1,000,000 GPUs");
  return static_cast<std::size_t>(workers);
}

class Simulation {
 public:
  Simulation(const Fleet& fleet, const Workload& workload, const SimOptions& options)
      : workload_(workload),
        options_(options),
        stream_(workload),
        recorder_(fleet, workload, options),
        wakes_(count_workers(fleet), MinTree::kNever),
        image_tokens_(fleet.pools.front().platform->image_tokens()) {
    const bool prefixes = options.prefix_cache && workload.trace && !workload.trace->block_ids.empty();
    rules_.reserve(fleet.pools.size());
    workers_.reserve(count_workers(fleet));
    for (const Worker& pool : fleet.pools) {
      rules_.emplace_back(pool, prefixes && pool.role != Role::decode ? workload.trace->block_tokens : 0);
      for (int i = 0; i < pool.count; ++i) {
        workers_.emplace_back(static_cast<int>(workers_.size()), rules_.size() - 1, rules_.back(), recorder_,
                              outbox_);
      }
    }
    first_ = make_tier(false, options.routing);
    second_ =
        make_tier(true, options.routing == Routing::round_robin ? options.routing : Routing::least_loaded);
    if (first_.targets.empty()) std::swap(first_, second_);
  }

  SimResult run() {
    start_arrivals();
    while (!recorder_.should_stop()) {
      const Nanos arrival = next_ ? next_->arrival : MinTree::kNever;
      const Nanos timer = timers_.empty() ? MinTree::kNever : timers_.top().time;
      now_ = std::min({arrival, timer, wakes_.least()});
      if (now_ == MinTree::kNever) {
        if (!std::ranges::all_of(workers_, &Instance::empty))
          throw std::logic_error("the simulation stalled");
        break;
      }
      if (now_ == arrival) {
        arrive(*next_);
        next_ = stream_.done() ? std::nullopt : std::optional(stream_.next());
      } else if (now_ == timer) {
        ring();
      } else {
        wake(wakes_.least_index());
      }
    }
    return recorder_.finish();
  }

 private:
  // Rank 0 of every worker comes first, so that ties spread over the workers.
  Tier make_tier(bool decode, Routing routing) const {
    Tier tier;
    for (std::size_t worker = 0; worker < workers_.size(); ++worker) {
      const Worker& pool = *workers_[worker].rules().worker;
      if ((pool.role == Role::decode) != decode) continue;
      for (int rank = 0; rank < pool.layout.dp; ++rank)
        tier.targets.push_back({worker, static_cast<std::size_t>(rank)});
    }
    std::ranges::stable_sort(tier.targets, {}, &Tier::Target::rank);
    if (!tier.targets.empty()) tier.router.emplace(routing, tier.targets.size());
    return tier;
  }

  void start_arrivals() {
    if (workload_.clients == 0) next_ = stream_.next();
    const std::int64_t clients = std::min<std::int64_t>(workload_.clients, workload_.size());
    for (std::int64_t i = 0; i < clients; ++i) {
      set_timer(to_nanos(workload_.stagger * static_cast<double>(i) / workload_.clients), Timer::Kind::send);
    }
  }

  void set_timer(Nanos time, Timer::Kind kind, Sequence* sequence = nullptr) {
    timers_.push({time, timers_set_++, kind, sequence});
  }
  Rank& rank_of(const Tier::Target& target) { return workers_[target.worker].rank(target.rank); }
  const Worker& pool_of(const Tier::Target& target) const { return *workers_[target.worker].rules().worker; }
  void nudge(const Tier::Target& target) {
    wakes_.set(target.worker, workers_[target.worker].interrupt(now_));
  }

  void ring() {
    const Timer timer = timers_.top();
    timers_.pop();
    if (timer.kind == Timer::Kind::copied) return release(*timer.sequence);
    if (timer.kind == Timer::Kind::handed_over) {
      const Tier::Target& target = second_.targets[timer.sequence->last_target];
      rank_of(target).receive(timer.sequence);
      return nudge(target);
    }
    if (stream_.done()) return;
    Request request = stream_.next();
    request.arrival = now_;
    arrive(request);
  }

  // A request that any pool would refuse is refused, whichever it would have been routed to.
  void arrive(Request request) {
    const std::int64_t index = arrived_++;
    request.input += image_tokens_;
    recorder_.arrived(index, now_);
    for (const PoolRules& rules : rules_) {
      const Refusal refusal = rules.refusal(request);
      if (refusal == Refusal::none) continue;
      return end({.index = index,
                  .refusal = refusal,
                  .input = request.input,
                  .output = request.output,
                  .arrival = now_},
                 now_);
    }
    Sequence* sequence = sequences_.make(request, index);
    sequence->first_target = route(first_, sequence);
  }

  std::uint32_t route(Tier& tier, Sequence* sequence) {
    const std::size_t target = tier.router->route(sequence->request);
    rank_of(tier.targets[target]).enqueue(sequence, now_);
    nudge(tier.targets[target]);
    return static_cast<std::uint32_t>(target);
  }

  void wake(std::size_t worker) {
    wakes_.set(worker, workers_[worker].wake(now_));
    const bool second = second_.router && workers_[worker].rules().worker->role == Role::decode;
    for (const Sequence* sequence : outbox_.first_tokens) {
      (second ? second_ : first_)
          .router->prompt_done(second ? sequence->last_target : sequence->first_target);
    }
    for (Sequence* sequence : outbox_.ended) complete(sequence);
    for (Sequence* sequence : outbox_.prefilled) hand_on(sequence);
    for (Sequence* sequence : outbox_.fetching) fetch(sequence);
    outbox_.first_tokens.clear();
    outbox_.ended.clear();
    outbox_.prefilled.clear();
    outbox_.fetching.clear();
  }

  void hand_on(Sequence* sequence) {
    if (second_.router) {
      first_.router->finished(sequence->first_target);
      sequence->last_target = route(second_, sequence);
      return;
    }
    release(*sequence);
    sequence->request.output = 1;
    complete(sequence);
  }

  void release(const Sequence& sequence) {
    const Tier::Target& target = first_.targets[sequence.first_target];
    rank_of(target).release(sequence.request);
    nudge(target);
  }

  void fetch(Sequence* sequence) {
    Tier::Target& from = first_.targets[sequence->first_target];
    if (!second_.router) {  // decode workers alone: prompts come from nowhere, at no cost
      rank_of(from).receive(sequence);
      return nudge(from);
    }
    Tier::Target& to = second_.targets[sequence->last_target];
    const KvTransfer transfer = kv_transfer(pool_of(from), pool_of(to), sequence->request.input);
    from.link_free = std::max(now_, from.link_free) + to_nanos(transfer.sending);
    to.link_free = std::max(now_, to.link_free) + to_nanos(transfer.receiving);
    const Nanos copied = std::max(from.link_free, to.link_free);
    set_timer(copied, Timer::Kind::copied, sequence);
    set_timer(copied + to_nanos(transfer.latency), Timer::Kind::handed_over, sequence);
  }

  void complete(Sequence* sequence) {
    const Request& request = sequence->request;
    const Tier::Target& first = first_.targets[sequence->first_target];
    const bool moved = second_.router && pool_of(first).role == Role::prefill;
    Tier& tier = moved ? second_ : first_;
    const std::uint32_t last = moved ? sequence->last_target : sequence->first_target;
    tier.router->finished(last);
    const Nanos outside =
        pool_of(first).role == Role::decode ? 0 : to_nanos(pool_of(first).request_latency(request.input));
    end({.index = sequence->index,
         .input = request.input,
         .output = request.output,
         .cached = sequence->cached,
         .preemptions = sequence->preemptions,
         .first_worker = static_cast<int>(first.worker),
         .last_worker = static_cast<int>(tier.targets[last].worker),
         .arrival = request.arrival,
         .started = sequence->started,
         .first_token = sequence->first_token + outside,
         .last_token = sequence->last_token + outside},
        now_ + outside);
    sequences_.recycle(sequence);
  }

  void end(const RequestRecord& record, Nanos seen) {
    recorder_.ended(record);
    if (workload_.clients > 0 && !stream_.done()) set_timer(seen, Timer::Kind::send);
    if (options_.progress && ++ended_ % 16'384 == 0) {
      options_.progress("simulating", static_cast<double>(ended_) / static_cast<double>(workload_.size()));
    }
  }

  const Workload& workload_;
  const SimOptions& options_;
  RequestStream stream_;
  Recorder recorder_;
  MinTree wakes_;
  int image_tokens_;
  Outbox outbox_;
  SequencePool sequences_;
  std::vector<PoolRules> rules_;
  std::vector<Instance> workers_;
  Tier first_;
  Tier second_;  ///< decode ranks behind prefill ranks
  std::optional<Request> next_;
  std::priority_queue<Timer> timers_;
  std::int64_t timers_set_ = 0;
  std::int64_t arrived_ = 0;
  std::int64_t ended_ = 0;
  Nanos now_ = 0;
};

}  // namespace

SimResult simulate(const Fleet& fleet, const Workload& workload, const SimOptions& options) {
  return Simulation(fleet, workload, options).run();
}

// One pass will do if it is long and leaves no queue for the next. Otherwise each quarter of the run is whole
// passes, so that the trace's own peaks cannot look like growth.
SimResult simulate_until_steady(const Fleet& fleet, Workload& workload, SimOptions& options) {
  constexpr std::int64_t kEnough = 10'000;
  constexpr std::int64_t kPlenty = 1'000'000;
  const std::int64_t pass = std::ssize(workload.trace->rows);
  workload.requests = pass;
  options.warm_up = 0;
  if (pass >= kEnough) {
    SimResult once = simulate(fleet, workload, options);
    const bool drained = static_cast<double>(once.final_queue) <= std::sqrt(static_cast<double>(pass)) / 2;
    if (once.stopped || (once.stability == Stability::steady && drained) || 4 * pass > kMaxRequests)
      return once;
  }
  for (options.warm_up = (kEnough / 4 + pass - 1) / pass * pass;; options.warm_up *= 4) {
    workload.requests = 4 * options.warm_up;
    SimResult result = simulate(fleet, workload, options);
    if (result.stability != Stability::unsettled || workload.requests >= kPlenty) return result;
  }
}

}  // namespace servefit
