// There are tens of thousands of pairs of prefill and decode workers. Each side's rate within the limits
// bounds what any pair with it can carry, so pairs are solved in order of that bound until it falls below the
// results already in hand. Nothing that could win is skipped.
#include "plan/disaggregated.h"

#include <cmath>

#include "base/parallel.h"
#include "plan/frontier.h"
#include "plan/pairing.h"
#include "plan/split.h"

namespace servefit {
namespace {

constexpr std::size_t kFrontierPoints = 9;
// Many prefill workers serve one decode layout almost equally well. For the runners-up and the frontier, one
// that is within this factor of the best will do.
constexpr double kNearEnough = 1.01;

// The workers of one prefill platform and one decode platform.
struct Partners {
  std::vector<const PrefillSide*> prefill;
  std::vector<DecodeSide> decode;
};

// Bounds on the merit of one decode worker with any prefill worker. A client's own requests add no waiting,
// so a prefill pool may carry up to one client's rate over its bound.
class MeritBound {
 public:
  MeritBound(const PlanRequest& request, const DecodeSide& decode)
      : request_(&request), decode_(&decode), own_rate_(1 / decode.pool.decoding(1).value) {}

  const DecodeSide& decode() const { return *decode_; }

  /// As if workers could be divided.
  double rough(const PrefillSide& prefill) const {
    const PlanRequest& request = *request_;
    const double decoding = weight(*decode_->worker) / decode_->rate;
    const auto for_expense = [&](double rate) { return 1 / (weight(*prefill.worker) / rate + decoding); };
    const double peak = prefill.pool.peak_rate();
    if (request.fills_budget()) {
      return std::min(*request.gpus * for_expense(peak),
                      *request.gpus * for_expense(prefill.rate) + own_rate_);
    }
    return request.rate ? whole(prefill) : for_expense(std::min(peak, prefill.rate + own_rate_));
  }

  /// In whole workers: dearer, so it is asked only of pairs that pass the first.
  double whole(const PrefillSide& prefill) const {
    const PlanRequest& request = *request_;
    const double peak = prefill.pool.peak_rate();
    if (request.rate) {
      const auto count = [](double workers) {
        return static_cast<int>(std::clamp(std::ceil(workers * (1 - 1e-9)), 1.0, kMostGpus + 1.0));
      };
      const int prompts = count(std::max(*request.rate / peak, (*request.rate - own_rate_) / prefill.rate));
      const int decodes = count(*request.rate / decode_->rate);
      const FleetSize least = {size_of(*prefill.worker, prompts), size_of(*decode_->worker, decodes)};
      const double most = std::max(*request.rate, std::min(prompts * peak, decodes * decode_->rate));
      return affordable(request, least) ? merit(request, least, most) : 0;
    }
    if (!affordable(request, {size_of(*prefill.worker, 1), size_of(*decode_->worker, 1)})) return 0;
    if (!request.fills_budget()) return rough(prefill);
    const auto carried = [&](double rate) {
      return best_split(*request.gpus, {rate, prefill.worker->layout.gpus()},
                        {decode_->rate, decode_->worker->layout.gpus()})
          .requests_per_s;
    };
    return std::min(carried(peak), carried(prefill.rate) + own_rate_);
  }

 private:
  double weight(const Worker& worker) const {
    return worker.layout.gpus() * gpu_weight(*request_, worker.platform->device());
  }

  const PlanRequest* request_;
  const DecodeSide* decode_;
  double own_rate_;
};

template <class Item>
void sort_by_bound(std::vector<std::pair<double, Item>>& items) {
  std::ranges::stable_sort(items, std::greater{}, &std::pair<double, Item>::first);
}

struct PairRanking {
  const PlanRequest& request;
  std::size_t kept;
  bool exact;  // whether the first must be the very best
  std::vector<Pairing> found;
  std::int64_t priced = 0;

  /// Finds the best pairing of each of the `kept` best decode layouts, best first.
  void run(const Partners& partners) {
    std::vector<std::pair<double, MeritBound>> hopes;
    for (const DecodeSide& decode : partners.decode) {
      if (decode.rate <= 0) continue;
      auto& [most, bound] = hopes.emplace_back(0, MeritBound(request, decode));
      for (const PrefillSide* prefill : partners.prefill) most = std::max(most, bound.rough(*prefill));
    }
    sort_by_bound(hopes);
    for (const auto& [most, bound] : hopes) {
      if (!worth_solving(most, 0)) break;
      add(best_partner(bound, partners.prefill));
    }
  }

  bool worth_solving(double bound, double in_hand) const {
    if (exact && bound > std::max(in_hand, found.empty() ? 0 : found.front().merit(request))) return true;
    return bound > kNearEnough * std::max(in_hand, found.size() < kept ? 0 : found.back().merit(request));
  }

  Pairing best_partner(const MeritBound& bound, const std::vector<const PrefillSide*>& prefills) {
    std::vector<std::pair<double, const PrefillSide*>> hopes;
    for (const PrefillSide* prefill : prefills) {
      if (worth_solving(bound.rough(*prefill), 0)) hopes.emplace_back(bound.whole(*prefill), prefill);
    }
    sort_by_bound(hopes);
    Pairing best;
    for (const auto& [most, prefill] : hopes) {
      if (!worth_solving(most, best.merit(request))) break;
      if (pair_fault(request, *prefill->worker, *bound.decode().worker)) continue;
      const Pairing pairing = best_pairing(request, prefill, &bound.decode(), priced);
      if (pairing.merit(request) > best.merit(request)) best = pairing;
    }
    return best;
  }

  void add(const Pairing& pairing) {
    const double own = pairing.merit(request);
    if (own <= 0) return;
    found.insert(
        std::ranges::find_if(found, [&](const Pairing& other) { return other.merit(request) < own; }),
        pairing);
    if (found.size() > kept) found.pop_back();
  }
};

// The TPOT of the fastest decode step, and of the state in which a decode GPU carries the most.
std::pair<Seconds, Seconds> useful_tpots(const std::vector<DecodeSide>& decodes, const Traffic& traffic) {
  Seconds fastest{1e300};
  Seconds fullest;
  double most = 0;
  for (const DecodeSide& side : decodes) {
    fastest = std::min(fastest, decoding_at(side.pool, traffic, 1).tpot);
    const Steady full = decoding_at(side.pool, traffic, side.pool.capacity());
    const double per_gpu = full.requests_per_s / side.worker->layout.gpus();
    if (per_gpu > most) fullest = full.tpot;
    most = std::max(most, per_gpu);
  }
  return {fastest, fullest};
}

// Runs the search again at TPOT limits spread over the useful range.
void trace_split_frontier(const PlanRequest& request, const Partners& partners,
                          const std::vector<Pairing>& winners, Plan& plan) {
  if (partners.decode.empty()) return;
  const std::pair<Seconds, Seconds> range = useful_tpots(partners.decode, request.traffic);
  std::array<std::optional<Deployment>, kFrontierPoints> found;
  std::array<std::int64_t, kFrontierPoints> priced{};
  parallel_for(kFrontierPoints, [&](std::size_t i) {
    PlanRequest relaxed = request;
    relaxed.ranking = Ranking::throughput;
    const double along = std::pow(static_cast<double>(i + 1) / kFrontierPoints, 1.5);
    relaxed.limits = {request.limits.ttft, range.first * std::pow(range.second / range.first, along)};
    Partners own = partners;
    for (DecodeSide& side : own.decode)
      side.rate = fullest_decoding(relaxed, *side.worker, side.pool).requests_per_s;
    PairRanking ranking{relaxed, 1, false};
    ranking.run(own);
    priced.at(i) = ranking.priced;
    if (!ranking.found.empty()) found.at(i) = ranking.found.front().deploy(request);
  });

  std::vector<Deployment> points;
  if (!winners.empty()) points.push_back(winners.front().deploy(request));
  for (std::size_t i = 0; i < kFrontierPoints; ++i) {
    plan.candidates += priced.at(i);
    if (auto& point = found.at(i)) points.push_back(std::move(*point));
  }
  keep_frontier(
      points, [](const Deployment& point) { return point.steady.tpot; },
      [&](const Deployment& point) {
        return point.steady.requests_per_s / (request.gpus ? 1 : point.fleet.gpus());
      });
  plan.frontier.insert(plan.frontier.end(), points.begin(), points.end());
}

template <class Pool, class Solve>
void rank_one_side(const PlanRequest& request, const std::vector<LayoutOption>& options,
                   const std::vector<Side<Pool>>& sides, Solve solve, Plan& plan) {
  std::vector<Pairing> best(options.size());
  std::vector<double> rates(options.size());
  for (const Side<Pool>& side : sides) {
    rates[side.option] = std::max(rates[side.option], side.rate);
    const Pairing own = side.rate > 0 ? solve(side) : Pairing{};
    if (own.merit(request) > best[side.option].merit(request)) best[side.option] = own;
  }
  for (std::size_t i = 0; i < options.size(); ++i) {
    if (best[i].merit(request) > 0) {
      plan.plans.push_back(best[i].deploy(request));
    } else if (rates[i] > 0) {
      plan.rejected.push_back(options[i].rejection(rate_missed(request, options[i].any(), rates[i])));
    }
  }
}

}  // namespace

void search_one_phase(const PlanRequest& request, Plan& plan) {
  if (request.mode == PlanMode::prefill) {
    const auto options = fitting_options(request, Role::prefill, plan.rejected);
    const auto solve = [&](const PrefillSide& side) {
      return best_pairing(request, &side, nullptr, plan.candidates);
    };
    rank_one_side(request, options, prefill_sides(request, options, plan), solve, plan);
  } else {
    const auto options = fitting_options(request, Role::decode, plan.rejected);
    const auto solve = [&](const DecodeSide& side) {
      return best_pairing(request, nullptr, &side, plan.candidates);
    };
    rank_one_side(request, options, decode_sides(request, options, plan), solve, plan);
  }
}

void search_disaggregated(const PlanRequest& request, bool trace_frontier, Plan& plan) {
  const auto prefill_options = fitting_options(request, Role::prefill, plan.rejected);
  const auto decode_options = fitting_options(request, Role::decode, plan.rejected);
  const auto prefills = prefill_sides(request, prefill_options, plan);
  const auto decodes = decode_sides(request, decode_options, plan);
  const auto workers = [](const auto& sides) {
    std::vector<const Worker*> found;
    for (const auto& side : sides) {
      if (side.rate > 0) found.push_back(side.worker);
    }
    return found;
  };
  reject_mismatches(request, workers(prefills), workers(decodes), plan.rejected);
  const bool only_pair = request.prefill.platforms.front() != request.decode.platforms.front();

  double best_merit = 0;
  for (const auto& from : request.prefill.platforms) {
    for (const auto& to : request.decode.platforms) {
      if (!can_pair(*from, *to)) continue;
      Partners partners;
      for (const PrefillSide& side : prefills) {
        if (side.worker->platform == from && side.rate > 0) partners.prefill.push_back(&side);
      }
      for (const DecodeSide& side : decodes) {
        if (side.worker->platform == to) partners.decode.push_back(side);
      }
      PairRanking ranking{request, request.kept_splits, true};
      ranking.run(partners);
      plan.candidates += ranking.priced;
      const std::vector<Pairing>& winners = ranking.found;
      for (const Pairing& winner : winners) plan.plans.push_back(winner.deploy(request));
      if (!winners.empty() && winners.front().merit(request) > best_merit) {
        best_merit = winners.front().merit(request);
        plan.balance = {winners.front().prefill->rate, winners.front().decode->rate};
      }
      if (trace_frontier && (from == to || only_pair)) trace_split_frontier(request, partners, winners, plan);
    }
  }
}

}  // namespace servefit
