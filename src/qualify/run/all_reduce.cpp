// In each round two neighbouring ranks hold a pattern and the others zeros. The sum is then twice the
// pattern, to the bit and in any order of adding, and every rank checks all of it. The pair moves on with
// each round.
#include <algorithm>
#include <deque>

#include "exec/backend.h"
#include "exec/executor.h"
#include "qualify/codec.h"
#include "qualify/run/loads.h"

namespace servefit::qualify {
namespace {

using Group = std::vector<std::shared_ptr<exec::Backend>>;

struct Rank {
  explicit Rank(const std::shared_ptr<exec::Backend>& backend) : tensors(backend), executor(tensors) {}

  exec::Tensors tensors;
  exec::Executor executor;
  double seconds = 0;
  double wrong = 0;
};

void measure_all_reduce(const Group& group, std::int64_t bytes, NcclRecord& record, Channel& supervisor) {
  const std::size_t count = group.size();
  std::deque<Rank> ranks(group.begin(), group.end());
  exec::on_each_rank(count, [&](std::size_t i) {
    for (const char* name : {"own", "sum"})
      ranks[i].tensors.allocate(name, {exec::Type::fp32, {bytes / 4096, 1024}});
    ranks[i].tensors.fill("own", {.scale = 0});
  });
  exec::on_each_rank(count, [&](std::size_t i) {
    ranks[i].executor.load({.instructions = {{exec::Operation::all_reduce, {"own"}, "sum"}}});
  });
  const auto times = static_cast<std::int64_t>((record.iterations + count - 1) / count);
  NcclSize& size = record.sizes.emplace_back(NcclSize{static_cast<double>(bytes)});
  double seconds = 0;
  for (std::size_t round = 0; round < count; ++round) {
    exec::on_each_rank(count, [&](std::size_t i) {
      Rank& rank = ranks[i];
      rank.tensors.fill("own", {round, i == round || i == (round + 1) % count ? 1.0F : 0.0F});
      rank.tensors.fill("sum", {.scale = 0});
      rank.executor.run();  // brings the ranks into step
      rank.seconds = rank.executor.time(times).elapsed.value;
      rank.wrong = static_cast<double>(rank.tensors.mismatches("sum", exec::Pattern{round, 2}));
    });
    double slowest = 0;
    for (const Rank& rank : ranks) {
      slowest = std::max(slowest, rank.seconds);
      size.wrong_values += rank.wrong;
    }
    seconds += slowest;
    size.seconds = seconds / static_cast<double>((round + 1) * times);
    supervisor.send(Node::map({{"nccl", Codec::write(record)}}));
  }
}

}  // namespace

void run_all_reduce(const LoadPlan& plan, const std::vector<Inventory>& gpus, Channel& supervisor) {
  NcclRecord record{.ranks = static_cast<int>(gpus.size()),
                    .iterations = std::max(20, static_cast<int>(plan.profile.nccl_budget_s / 10))};
  const std::vector<int> devices = backend_indices(plan.backend, gpus);
  record.absent = exec::open_backend(plan.backend, devices.front())
                      ->refusal(exec::Operation::all_reduce, exec::Type::fp32);
  if (record.absent.empty()) {
    const Group group = exec::open_group(plan.backend, devices);
    std::int64_t room = std::int64_t{1} << 40;
    for (const auto& rank : group) room = std::min(room, usable_bytes(plan, *rank) / 2 / 4096 * 4096);
    for (std::int64_t bytes = std::min(room, std::int64_t{512} << 20);
         bytes > 0 && bytes <= std::min(room, std::int64_t{4} << 30); bytes *= 2)
      measure_all_reduce(group, bytes, record, supervisor);
  }
  record.finished = true;
  supervisor.send(Node::map({{"nccl", Codec::write(record)}}));
}

}  // namespace servefit::qualify
