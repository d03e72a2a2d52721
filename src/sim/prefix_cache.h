#pragma once

#include <cstdint>
#include <list>
#include <unordered_map>

#include "workload/request.h"

namespace servefit {

/// The prompt blocks in one rank's KV cache. A block is held while a sequence uses it. After that it is idle:
/// it still serves hits, until its memory is needed. The block that has been idle longest goes first, and of
/// one prompt the tail before the head, as in vLLM's free queue and SGLang's radix tree.
class PrefixCache {
 public:
  struct Match {
    int blocks = 0;  ///< leading blocks that are cached
    int held = 0;    ///< those of them that other sequences hold
  };

  /// Each looks at the first `blocks` of the request's prefix.
  Match match(const Request& request, int blocks) const;
  void hold(const Request& request, int blocks);
  /// Blocks from `computed` on were never filled, and are dropped.
  void release(const Request& request, int blocks, int computed);

  void evict_down_to(std::int64_t idle_blocks);
  std::int64_t held_blocks() const { return std::ssize(blocks_) - std::ssize(idle_); }

 private:
  struct Block {
    int users = 0;
    std::list<std::uint64_t>::iterator place;  ///< in idle_, if it has no users
  };

  std::unordered_map<std::uint64_t, Block> blocks_;
  std::list<std::uint64_t> idle_;
};

}  // namespace servefit
