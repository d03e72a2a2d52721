#pragma once

#include <utility>

namespace tbb {

inline thread_local int arena_width = 4;

namespace this_task_arena {
inline int max_concurrency() { return arena_width; }
}  // namespace this_task_arena

class task_arena {  // NOLINT(readability-identifier-naming): oneTBB's name
 public:
  explicit task_arena(int width) : width_(width) {}

  template <class Body>
  void execute(const Body& body) {
    const int outer = std::exchange(arena_width, width_);
    body();
    arena_width = outer;
  }

 private:
  int width_;
};

}  // namespace tbb
