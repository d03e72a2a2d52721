// The memory fraction f means something different in each engine. The cache gets:
//   vLLM:          f x total - weights - activations - runtime
//   SGLang:        f x total - weights, and the other (1 - f) must hold the activations and runtime
//   TensorRT-LLM:  f x (total - weights - activations - runtime)
#include "serving/memory.h"

#include <cmath>

namespace servefit {
namespace {

// Assumptions, of the size that engines report when they start.
constexpr Bytes kDriverContext = mebibytes(512);
constexpr Bytes kCommunicator = mebibytes(400);
constexpr Bytes kCapturedGraphs = gibibytes(1);

}  // namespace

Bytes KvCache::sequence_bytes(double length) const {
  Bytes size = state;
  for (const CacheShare& share : shares) {
    size += share.per_entry * (std::ceil(share.reach.kept(length) / block_tokens) * block_tokens);
  }
  return size;
}

Bytes KvCache::token_bytes() const {
  Bytes size;
  for (const CacheShare& share : shares) {
    const bool bounded = share.reach.kind == Reach::Kind::window || share.reach.kind == Reach::Kind::chunk;
    if (!bounded) size += share.per_entry / share.reach.ratio;
  }
  return size;
}

int KvCache::sequences(double length) const {
  return static_cast<int>(std::clamp(capacity / std::max(Bytes{1}, sequence_bytes(length)), 0.0, 1e9));
}

int KvCache::longest_sequence(int most) const {
  int fits = 0;
  while (fits < most) {
    const int middle = most - (most - fits) / 2;
    if (sequence_bytes(middle) <= capacity) {
      fits = middle;
    } else {
      most = middle - 1;
    }
  }
  return fits;
}

MemoryBudget budget_memory(const Program& program, const Device& device, const MemorySettings& settings) {
  const double samples = std::min({default_batch(settings.engine, device), 1024, settings.step_tokens});
  const Bytes activations =
      program.activations_per_token * settings.step_tokens + program.logits_per_sample * samples;
  const Bytes runtime =
      kDriverContext + kCapturedGraphs + (program.layout.gpus() > 1 ? kCommunicator : Bytes{});

  MemoryBudget tightest;
  double least_room = 0;
  for (const Stage& stage : program.stages) {
    const Bytes buffers = settings.engine == Engine::sglang ? Bytes{} : activations + runtime;
    const Bytes capacity = settings.engine == Engine::trtllm
                               ? settings.fraction * (device.memory - stage.weights - buffers)
                               : settings.fraction * device.memory - stage.weights - buffers;
    KvCache cache{capacity, rules_of(settings.engine).block_tokens, stage.cache, stage.state};
    const double room = capacity / std::max(Bytes{1}, cache.sequence_bytes(settings.sequence_length));
    if (&stage != program.stages.data() && room >= least_room) continue;
    least_room = room;
    tightest = {device.memory, stage.weights, activations, runtime, std::move(cache)};
  }
  return tightest;
}

}  // namespace servefit
