// CPU time of finding a built-in model and of lowering it, which a plan does for each layout.
#include <fmt/core.h>

#include <ctime>

#include "model/resolve.h"

namespace {

template <class Action>
double cpu_microseconds(int repeats, Action action) {
  const std::clock_t start = std::clock();
  for (int repeat = 0; repeat < repeats; ++repeat) action();
  return 1e6 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / repeats;
}

}  // namespace

int main() {
  using namespace servefit;
  fmt::print("{:<20} {:>12} {:>12}\n", "model", "find (us)", "lower (us)");
  for (const char* name : {"Qwen3-32B-FP8", "DeepSeek-V3", "Qwen3.5-397B-A17B", "DeepSeek-V4-Pro"}) {
    const Model model = find_model({name});
    fmt::print("{:<20} {:>12.0f} {:>12.1f}\n", name, cpu_microseconds(100, [&] { find_model({name}); }),
               cpu_microseconds(10'000, [&] { lower(model, {.tp = 4, .pp = 2, .dp = 2}); }));
  }
}
