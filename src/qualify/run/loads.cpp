#include "qualify/run/loads.h"

#include <fmt/core.h>

#include <unistd.h>
#include <algorithm>
#include <latch>
#include <list>
#include <mutex>
#include <thread>

#include "base/text.h"
#include "exec/backend.h"
#include "qualify/codec.h"
#include "qualify/run/checked_product.h"
#include "qualify/run/clock.h"

namespace servefit::qualify {
namespace {

constexpr int kSmallestMatrix = 128;

struct ProductType {
  std::string_view precision;
  exec::Type type;
};

constexpr std::array<ProductType, 8> kProductTypes = {{{"int8", exec::Type::int8},
                                                       {"fp8", exec::Type::fp8},
                                                       {"fp16", exec::Type::fp16},
                                                       {"fp16", exec::Type::bf16},
                                                       {"fp32", exec::Type::fp32},
                                                       {"fp32", exec::Type::tf32},
                                                       {"fp64", exec::Type::fp64},
                                                       {"fp4", exec::Type::nvfp4}}};

/// One precision on a stream of its own. Its types take turns, a product each.
struct Lane {
  std::string_view precision;
  std::shared_ptr<exec::Backend> backend;
  std::list<CheckedProduct> products;
};

/// Runs lanes side by side for a time. Each does at least one round, however short the time.
class PhaseRun {
 public:
  PhaseRun(std::span<Lane> lanes, Channel& supervisor)
      : lanes_(lanes), supervisor_(supervisor), tallies_(lanes.size()), advanced_(lanes.size()) {}

  void run(double seconds) {
    std::latch all_started(static_cast<std::ptrdiff_t>(lanes_.size()));
    const auto work = [&](std::size_t lane) {
      all_started.arrive_and_wait();
      try {
        run_lane(lane, start_ + seconds);
      } catch (const std::exception& error) {
        // The other lanes may be stuck behind this fault, so the process ends here.
        const std::lock_guard lock(guard_);
        supervisor_.send(Node::map({{"error", decode_text(error.what())}}));
        ::_exit(0);
      }
    };
    {
      std::vector<std::jthread> threads;
      for (std::size_t lane = 0; lanes_.size() > 1 && lane < lanes_.size(); ++lane)
        threads.emplace_back(work, lane);
      if (threads.empty()) work(0);
    }
    report();
  }

 private:
  void run_lane(std::size_t lane, double until) {
    std::vector<Load> own;
    for (const CheckedProduct& product : lanes_[lane].products) own.push_back(product.blank());
    do {
      auto tally = own.begin();
      for (CheckedProduct& product : lanes_[lane].products) product.run(*tally++);
      const std::lock_guard lock(guard_);
      tallies_[lane] = own;
      advanced_[lane] = true;
      // A report resets the watchdog, so it waits for every lane.
      if (now() - reported_ >= 1 && std::count(advanced_.begin(), advanced_.end(), false) == 0) report();
    } while (now() < until);
  }

  void report() {
    reported_ = now();
    advanced_.assign(advanced_.size(), false);
    Node loads = Node::list();
    for (const std::vector<Load>& lane : tallies_) {
      for (const Load& load : lane) loads.push(Codec::write(load));
    }
    supervisor_.send(Node::map({{"loads", std::move(loads)}, {"seconds", reported_ - start_}}));
  }

  std::span<Lane> lanes_;
  Channel& supervisor_;
  std::mutex guard_;
  std::vector<std::vector<Load>> tallies_;
  std::vector<bool> advanced_;
  double start_ = now();
  double reported_ = start_;
};

int fitting_size(const std::vector<ProductType>& types, int size, std::int64_t room) {
  while (true) {
    std::int64_t needed = 0;
    for (const ProductType& product : types) needed += CheckedProduct::bytes_needed(product.type, size);
    if (needed <= room) return size;
    if (size <= kSmallestMatrix) {
      throw Unavailable(fmt::format("the smallest load needs {} and {} may be used",
                                    format_bytes(Bytes{static_cast<double>(needed)}),
                                    format_bytes(Bytes{static_cast<double>(room)})));
    }
    size = std::max(1, size / 2 / kSmallestMatrix) * kSmallestMatrix;
  }
}

void announce_phase(std::string_view name, Channel& supervisor) {
  supervisor.send(Node::map({{"next", name}, {"time", now()}}));
}

}  // namespace

void run_loads(const LoadPlan& plan, const Inventory& gpu, Channel& supervisor) {
  const int device = backend_indices(plan.backend, {gpu}).front();
  const std::shared_ptr<exec::Backend> backend = exec::open_backend(plan.backend, device);
  std::vector<ProductType> types;
  Node skipped = Node::list();
  std::string refusal;
  for (const ProductType& product : kProductTypes) {
    const std::string why = backend->refusal(exec::Operation::gemm, product.type);
    if (why.empty()) types.push_back(product);
    if (!why.empty()) skipped.push(Codec::write(Skipped{std::string(exec::name_of(product.type)), why}));
    if (product.type == exec::Type::fp32) refusal = why;
  }
  const exec::DeviceInfo info = backend->info();
  supervisor.send(Node::map({{"ready", Node::map({{"sm_count", info.processors},
                                                  {"memory_bytes", info.memory_bytes},
                                                  {"skipped", skipped}})}}));
  if (types.empty()) return supervisor.send(Node::map({{"unsupported", refusal}}));
  fmt::print(stderr, "{}: {}\n", info.name, info.versions);

  const int size = fitting_size(types, plan.matrix_size, usable_bytes(plan, *backend));
  std::vector<Lane> lanes;
  lanes.reserve(kPrecisions.size());
  for (const auto& [precision, type] : types) {
    if (lanes.empty() || lanes.back().precision != precision)
      lanes.push_back({precision, exec::open_backend(plan.backend, device)});
    lanes.back().products.emplace_back(lanes.back().backend, precision, type, size);
    supervisor.send(Node::map({{"loads", Node::list()}, {"seconds", 0}}));
  }
  // The 16-bit products draw the most power.
  const auto hottest =
      std::find_if(lanes.begin(), lanes.end(), [](const Lane& lane) { return lane.precision == "fp16"; });
  PhaseRun({hottest != lanes.end() ? &*hottest : lanes.data(), 1}, supervisor).run(plan.profile.warm_up_s);
  for (Lane& lane : lanes) {
    announce_phase(lane.precision, supervisor);
    PhaseRun({&lane, 1}, supervisor).run(plan.profile.precision_s);
  }
  announce_phase(kMixedPhase, supervisor);
  PhaseRun(lanes, supervisor).run(plan.profile.mixed_s);
  announce_phase(kMemoryPhase, supervisor);
  lanes.clear();
  run_memory_test(plan, backend, supervisor);
  supervisor.send(Node::map({{"done", true}, {"time", now()}}));
}

}  // namespace servefit::qualify
