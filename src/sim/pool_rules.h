#pragma once

#include <algorithm>
#include <vector>

#include "serving/worker.h"
#include "sim/result.h"

namespace servefit {

/// A worker's settings in the whole numbers that the simulator counts in, so that sums are exact.
struct PoolRules {
  static constexpr std::int64_t kUnbounded = std::int64_t{1} << 40;
  static constexpr int kGainBits = 16;

  /// Layers that store `token_bytes` for each of a sequence's last `span` tokens.
  struct Store {
    std::int64_t token_bytes;
    std::int64_t span;  ///< whole blocks
  };
  /// A Reach, in tokens.
  struct Sight {
    std::int64_t span;
    bool restarts;  ///< at each multiple of the span
    double keys_per_token;
  };

  /// `prefix_block` is the size of the workload's prefix blocks, or 0 for no prefix cache.
  PoolRules(const Worker& worker, int prefix_block);

  std::int64_t whole_blocks(std::int64_t tokens) const { return (tokens + block - 1) / block * block; }
  /// What a sequence of this length holds.
  std::int64_t bytes(std::int64_t length) const {
    std::int64_t size = state_bytes;
    const std::int64_t tokens = whole_blocks(length);
    for (const Store& store : stores) size += store.token_bytes * std::min(tokens, store.span);
    return size;
  }
  /// What each token of the blocks after this length adds.
  std::int64_t growth(std::int64_t length) const {
    std::int64_t size = 0;
    for (const Store& store : stores) size += length <= store.span - block ? store.token_bytes : 0;
    return size;
  }
  /// The most tokens that a request has in this pool's cache. Its last token is never fed back.
  int peak_length(const Request& request) const {
    return request.input + (worker->role == Role::prefill ? 0 : request.output - 1);
  }
  Refusal refusal(const Request& request) const;

  const Worker* worker;
  EngineRules engine;
  int block;
  int decode_width;   ///< tokens that a decoding sequence puts into a step
  std::int64_t gain;  ///< and those that it gains, with kGainBits after the point
  std::int64_t capacity;
  std::int64_t state_bytes;
  std::vector<Store> stores;
  std::vector<Sight> sights;  ///< as StepModel::reaches

  int prefix_block;
  std::int64_t shared_block_bytes = 0;  ///< of a prefix block, in the layers that keep every token
  std::int64_t idle_block_bytes = 0;    ///< in all layers
};

}  // namespace servefit
