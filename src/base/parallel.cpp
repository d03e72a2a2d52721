#include "base/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <exception>
#include <mutex>

#include "base/files.h"
#include "base/text.h"

namespace servefit {

void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body) {
  std::mutex guard;
  std::size_t failed_at = count;
  std::exception_ptr failure;
  const auto run_all = [&] {
    tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
      if (const std::lock_guard lock(guard); i > failed_at) return;
      try {
        body(i);
      } catch (...) {
        const std::lock_guard lock(guard);
        if (i > failed_at) return;
        failed_at = i;
        failure = std::current_exception();
      }
    });
  };
  const double threads = to_number(environment("SERVEFIT_THREADS").value_or("")).value_or(0);
  if (threads >= 1 && threads < tbb::this_task_arena::max_concurrency()) {
    tbb::task_arena(static_cast<int>(threads)).execute(run_all);
  } else {
    run_all();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace servefit
