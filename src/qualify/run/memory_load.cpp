#include <algorithm>

#include "exec/executor.h"
#include "qualify/codec.h"
#include "qualify/run/clock.h"
#include "qualify/run/loads.h"

namespace servefit::qualify {
namespace {

constexpr std::int64_t kMemoryBlockBytes = std::int64_t{1} << 30;
constexpr double kLongestBandwidthSeconds = 10;

void report_memory(const MemoryTest& test, Channel& supervisor) {
  supervisor.send(Node::map({{"memory_test", Codec::write(test)}}));
}

// Zeros, ones, random words and their inverse. All blocks are written before any is read, and each has its
// own random words, so that two addresses which share a cell show too.
void check_patterns(exec::Tensors& tensors, std::int64_t room, MemoryTest& test, Channel& supervisor) {
  std::vector<std::string> blocks;
  for (std::int64_t bytes = 0; (bytes = std::min(room, kMemoryBlockBytes) / 4096 * 4096) > 0; room -= bytes) {
    const std::string name = "block" + std::to_string(blocks.size());
    try {
      tensors.allocate(name, {exec::Type::int32, {bytes / 4}});
    } catch (const exec::OutOfMemory&) {
      if (blocks.empty()) throw;
      break;
    }
    blocks.push_back(name);
    test.tested_bytes += static_cast<double>(bytes);
  }
  for (test.patterns = 0; test.patterns < 4;) {
    const auto pattern = [&](std::size_t block) {
      return exec::Pattern{block, test.patterns < 2 ? 0.0F : 1.0F, test.patterns % 2 == 1};
    };
    for (std::size_t i = 0; i < blocks.size(); ++i) tensors.fill(blocks[i], pattern(i));
    for (std::size_t i = 0; i < blocks.size(); ++i)
      test.mismatches += static_cast<double>(tensors.mismatches(blocks[i], pattern(i)));
    ++test.patterns;
    report_memory(test, supervisor);
  }
  for (const std::string& name : blocks) tensors.free(name);
}

// The sum of a pattern and zeros: two tensors read and one written, with a known result.
void time_traffic(exec::Tensors& tensors, double until, MemoryTest& test, Channel& supervisor) {
  constexpr exec::Pattern pattern{.seed = 7};
  constexpr int passes = 16;
  const std::int64_t bytes =
      std::min(static_cast<std::int64_t>(test.tested_bytes) / 3, kMemoryBlockBytes) / 4096 * 4096;
  for (const char* name : {"pattern", "zeros", "sum"})
    tensors.allocate(name, {exec::Type::fp32, {bytes / 4096, 1024}});
  tensors.fill("pattern", pattern);
  tensors.fill("zeros", {.scale = 0});
  exec::Executor executor(tensors);
  executor.load({.instructions = {{exec::Operation::add, {"pattern", "zeros"}, "sum"}}});
  executor.run();
  double moved = 0;
  double seconds = 0;
  do {
    tensors.fill("sum", {.scale = 0});
    seconds += executor.time(passes).elapsed.value;
    moved += 3.0 * passes * static_cast<double>(bytes);
    test.mismatches += static_cast<double>(tensors.mismatches("sum", pattern));
    if (seconds > 0) test.bandwidth_gb_per_s = moved / seconds / 1e9;
    report_memory(test, supervisor);
  } while (now() < until);
}

}  // namespace

void run_memory_test(const LoadPlan& plan, const std::shared_ptr<exec::Backend>& backend,
                     Channel& supervisor) {
  const double until = now() + std::min(plan.profile.precision_s, kLongestBandwidthSeconds);
  exec::Tensors tensors(backend);
  MemoryTest test;
  check_patterns(tensors, usable_bytes(plan, *backend), test, supervisor);
  time_traffic(tensors, until, test, supervisor);
}

}  // namespace servefit::qualify
