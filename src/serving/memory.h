#pragma once

#include <vector>

#include "serving/engine.h"
#include "serving/program.h"

namespace servefit {

/// The cache of one attention rank, as one GPU of its tightest pipeline stage sees it.
struct KvCache {
  Bytes capacity;  ///< negative when the weights and buffers alone do not fit
  int block_tokens = 1;
  std::vector<CacheShare> shares;
  Bytes state;  ///< recurrent state of each running sequence

  /// What a sequence of this length holds, in whole blocks.
  Bytes sequence_bytes(double length) const;
  /// What each further token adds once every window is full.
  Bytes token_bytes() const;
  /// How many sequences of this length fit.
  int sequences(double length) const;
  /// The longest single sequence that fits, up to `most`.
  int longest_sequence(int most) const;
};

/// One GPU of the tightest pipeline stage.
struct MemoryBudget {
  Bytes total;
  Bytes weights;
  Bytes activations;  ///< of the largest step, with its logits
  Bytes runtime;      ///< driver context, communication buffers and captured graphs
  KvCache cache;

  /// With this many sequences of this length in the cache.
  Bytes in_use(double sequences, double length) const {
    return weights + activations + runtime + cache.sequence_bytes(length) * sequences;
  }
  /// What the memory fraction leaves untouched. Negative if it promises memory that the buffers need.
  Bytes spare() const { return total - weights - activations - runtime - cache.capacity; }
};

struct MemorySettings {
  Engine engine = Engine::vllm;
  double fraction = 0.9;
  int step_tokens = 8192;
  int sequence_length = 1;  ///< decides which stage is the tightest
};

MemoryBudget budget_memory(const Program& program, const Device& device, const MemorySettings& settings);

}  // namespace servefit
