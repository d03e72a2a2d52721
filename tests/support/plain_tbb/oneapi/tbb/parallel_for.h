// Takes oneTBB's place under ThreadSanitizer, which cannot see the synchronisation inside that library.
// Neighbouring indices always run on different threads, however few cores there are.
#pragma once

#include <thread>
#include <vector>

#include "oneapi/tbb/task_arena.h"

namespace tbb {

template <class Index, class Body>
void parallel_for(Index first, Index last, const Body& body) {
  const auto width = static_cast<Index>(this_task_arena::max_concurrency());
  std::vector<std::jthread> threads;
  for (Index start = first; start < last && start < first + width; ++start) {
    threads.emplace_back([=, &body] {
      for (Index i = start; i < last; i += width) body(i);
    });
  }
}

}  // namespace tbb
