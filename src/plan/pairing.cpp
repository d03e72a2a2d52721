// For given counts, the most that a fleet carries within the limits follows from one root search, if clients
// may be fractional. That ceiling never falls when a worker is added, so along the edge of the budget it
// rises to one peak, which is climbed. Whole clients cost a little of it; so the counts around the peak are
// tried for as long as their ceiling could still beat the best whole-number result.
#include "plan/pairing.h"

#include <cmath>

#include "plan/split.h"
#include "serving/root.h"

namespace servefit {
namespace {

// With no budget, ratios are tried up to this many workers on the scarcer side and this many GPUs.
constexpr int kRatioWorkers = 8;
constexpr int kRatioGpus = 256;

class PairSearch {
 public:
  PairSearch(const PlanRequest& request, const PrefillSide* prefill, const DecodeSide* decode,
             std::int64_t& priced)
      : request_(request),
        fleet_(join_pools(prefill != nullptr ? prefill->worker : nullptr,
                          prefill != nullptr ? &prefill->pool : nullptr,
                          decode != nullptr ? decode->worker : nullptr,
                          decode != nullptr ? &decode->pool : nullptr, request.traffic)),
        best_{prefill, decode},
        priced_(priced) {}

  Pairing one_side() {
    const bool prefill = best_.prefill != nullptr;
    const int size = (prefill ? best_.prefill->worker : best_.decode->worker)->layout.gpus();
    const int count = (prefill ? request_.prefill : request_.decode)
                          .pins.workers.value_or(request_.gpus.value_or(size) / size);
    offer(prefill ? Counts{count, 0} : Counts{0, count});
    return best_;
  }

  Pairing within_budget(int gpus) {
    const auto& pinned_prefill = request_.prefill.pins.workers;
    const auto& pinned_decode = request_.decode.pins.workers;
    // Step along the side that is pinned, or else the larger one, so that each step changes the other's
    // count.
    const std::size_t lead = pinned_prefill || (!pinned_decode && size(0) >= size(1)) ? 0 : 1;
    const std::size_t other = 1 - lead;
    const auto& pinned_lead = lead == 0 ? pinned_prefill : pinned_decode;
    const std::optional<int> pinned_other = lead == 0 ? pinned_decode : std::nullopt;
    const int first = pinned_lead.value_or(1);
    const int room = (gpus - pinned_other.value_or(1) * size(other)) / size(lead);
    if (room < first) return best_;
    const int last = pinned_lead.value_or(room);
    const auto counts_at = [&](int n) {
      Counts counts{};
      counts.at(lead) = n;
      counts.at(other) = pinned_other.value_or((gpus - n * size(lead)) / size(other));
      return counts;
    };

    const Split guess = best_split(gpus, {best_.prefill->rate, size(0)}, {best_.decode->rate, size(1)});
    int peak = std::clamp(lead == 0 ? guess.prefill_workers : guess.decode_workers, first, last);
    double height = ceiling(counts_at(peak)).requests_per_s;
    for (int stride = 1; stride > 0 && height > 0;) {
      const int before = peak;
      for (const int n : {std::min(last, before + stride), std::max(first, before - stride)}) {
        const double there = n == before || peak != before ? 0 : ceiling(counts_at(n)).requests_per_s;
        if (there <= height) continue;
        height = there;
        peak = n;
      }
      stride = peak != before ? stride * 2 : stride / 2;
    }

    const auto offer_column = [&](int n) {
      Counts counts = counts_at(n);
      if (!offer(counts)) return false;
      // Of a long run of idle workers, only the first few and the fewest that keep the ceiling can matter.
      for (int stride = 1; !pinned_other && stride > 0;) {
        Counts fewer = counts;
        fewer.at(other) -= stride;
        const bool keeps = fewer.at(other) >= 1 && offer(fewer);
        if (keeps) counts = fewer;
        stride = !keeps ? stride / 2 : (counts_at(n).at(other) - counts.at(other) < 16 ? 1 : stride * 2);
      }
      return true;
    };
    for (int n = peak; n <= std::min(last, peak + 16) && offer_column(n);) ++n;
    for (int n = peak - 1; n >= std::max(first, peak - 16) && offer_column(n);) --n;
    return best_;
  }

  Pairing best_ratio() {
    const double decode_per_prefill = best_.prefill->rate / best_.decode->rate;
    const std::size_t scarce = decode_per_prefill >= 1 ? 0 : 1;
    const double ratio =
        std::min<double>(kRatioGpus, scarce == 0 ? decode_per_prefill : 1 / decode_per_prefill);
    for (int n = 1; n <= kRatioWorkers; ++n) {
      const int room = std::max(1, (kRatioGpus - n * size(scarce)) / size(1 - scarce));
      for (const double near : {std::floor(0.8 * n * ratio), std::floor(n * ratio), std::ceil(n * ratio),
                                std::ceil(1.25 * n * ratio)}) {
        Counts counts{};
        counts.at(scarce) = n;
        counts.at(1 - scarce) = std::clamp(static_cast<int>(near), 1, room);
        counts = {request_.prefill.pins.workers.value_or(counts[0]),
                  request_.decode.pins.workers.value_or(counts[1])};
        if (n == 1 || counts[0] * size(0) + counts[1] * size(1) <= kRatioGpus) offer(counts);
      }
    }
    return best_;
  }

 private:
  using Counts = std::array<int, 2>;  // prefill, decode

  int size(std::size_t side) const {
    return (side == 0 ? best_.prefill->worker : best_.decode->worker)->layout.gpus();
  }

  Steady ceiling(Counts counts) {
    ++priced_;
    fleet_.prefill_workers = counts[0];
    fleet_.decode_workers = counts[1];
    if (!request_.limits.met(fleet_.at_load(1e-12))) return {};
    const double top = fleet_.highest_load();
    return fleet_.at_load(
        top * last_within([&](double part) { return request_.limits.strain(fleet_.at_load(part * top)); }));
  }

  // Keeps these counts if they are the best so far. False if not even fractional clients could make them so.
  bool offer(Counts counts) {
    Pairing trial{best_.prefill, best_.decode, counts[0], counts[1], ceiling(counts)};
    // With no budget, a larger fleet must gain 1% a GPU to be worth naming.
    const double to_beat =
        best_.steady.requests_per_s *
        (request_.gpus || best_.gpus() == 0 ? 1 - 1e-9 : 1.01 * trial.gpus() / best_.gpus());
    if (trial.steady.requests_per_s <= 0 || trial.steady.requests_per_s < to_beat) return false;
    const double most = std::ceil(trial.steady.concurrency * (1 - 1e-9));
    for (const double clients : {most, most - 1, most - 2}) {
      if (clients < 1) break;
      trial.steady = fleet_.at(clients);
      if (!request_.limits.met(trial.steady)) continue;
      const bool ties =
          request_.gpus && trial.steady.requests_per_s <= best_.steady.requests_per_s * (1 + 1e-9);
      if (trial.steady.requests_per_s >= to_beat && (!ties || trial.gpus() < best_.gpus())) best_ = trial;
      break;
    }
    return true;
  }

  const PlanRequest& request_;
  SplitFleet fleet_;
  Pairing best_;
  std::int64_t& priced_;
};

}  // namespace

int Pairing::gpus() const {
  return (prefill != nullptr ? prefill_workers * prefill->worker->layout.gpus() : 0) +
         (decode != nullptr ? decode_workers * decode->worker->layout.gpus() : 0);
}

Deployment Pairing::deploy(const PlanRequest& request) const {
  Deployment deployment{.traffic = request.traffic, .steady = steady};
  if (prefill != nullptr) {
    Worker& pool = deployment.fleet.pools.emplace_back(*prefill->worker);
    pool.count = prefill_workers;
    if (!request.prefill.pins.batch) pool.batch = prefill->pool.rank_batch();
  }
  if (decode != nullptr) {
    Worker& pool = deployment.fleet.pools.emplace_back(*decode->worker);
    pool.count = decode_workers;
    const double share = std::ceil(steady.concurrency / decode_workers / pool.layout.dp);
    if (!request.decode.pins.batch) pool.batch = static_cast<int>(std::min<double>(pool.batch, share));
  }
  return deployment;
}

Pairing best_pairing(const PlanRequest& request, const PrefillSide* prefill, const DecodeSide* decode,
                     std::int64_t& priced) {
  PairSearch search(request, prefill, decode, priced);
  if (prefill == nullptr || decode == nullptr) return search.one_side();
  return request.gpus ? search.within_budget(*request.gpus) : search.best_ratio();
}

}  // namespace servefit
