#include "sim/prefix_cache.h"

namespace servefit {
namespace {

std::uint64_t block_key(const Request& request, int block) {
  return std::uint64_t{request.pass} << 32 | request.prefix[static_cast<std::size_t>(block)];
}

}  // namespace

PrefixCache::Match PrefixCache::match(const Request& request, int blocks) const {
  Match found;
  for (; found.blocks < blocks; ++found.blocks) {
    const auto block = blocks_.find(block_key(request, found.blocks));
    if (block == blocks_.end()) break;
    if (block->second.users > 0) ++found.held;
  }
  return found;
}

void PrefixCache::hold(const Request& request, int blocks) {
  for (int i = 0; i < blocks; ++i) {
    const auto [block, fresh] = blocks_.try_emplace(block_key(request, i));
    if (block->second.users++ == 0 && !fresh) idle_.erase(block->second.place);
  }
}

void PrefixCache::release(const Request& request, int blocks, int computed) {
  for (int i = blocks - 1; i >= 0; --i) {
    const std::uint64_t key = block_key(request, i);
    Block& block = blocks_.at(key);
    if (--block.users > 0) continue;
    if (i < computed) {
      block.place = idle_.insert(idle_.end(), key);
    } else {
      blocks_.erase(key);
    }
  }
}

void PrefixCache::evict_down_to(std::int64_t idle_blocks) {
  for (; !idle_.empty() && std::ssize(idle_) > idle_blocks; idle_.pop_front()) blocks_.erase(idle_.front());
}

}  // namespace servefit
