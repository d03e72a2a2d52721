#include "qualify/run/clock.h"

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "base/files.h"

namespace servefit::qualify {
namespace {

struct ReplacedClock {
  decltype(&qualify::now) now = nullptr;
  decltype(&qualify::wait) wait = nullptr;
};

const ReplacedClock& replaced_clock() {
  static const ReplacedClock clock = [] {
    ReplacedClock found;
    const auto file = environment("SERVEFIT_CLOCK");
    if (!file) return found;
    if (void* library = ::dlopen(file->c_str(), RTLD_NOW)) {
      found.now = reinterpret_cast<decltype(found.now)>(::dlsym(library, "servefit_clock_now"));
      found.wait = reinterpret_cast<decltype(found.wait)>(::dlsym(library, "servefit_clock_wait"));
    }
    if (found.now == nullptr || found.wait == nullptr)
      throw Unavailable("SERVEFIT_CLOCK names no clock library; unset it");
    return found;
  }();
  return clock;
}

}  // namespace

bool is_clock_replaced() { return replaced_clock().now != nullptr; }

double now() {
  if (is_clock_replaced()) return replaced_clock().now();
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void wait(pollfd* events, const int* processes, int count, double until) {
  if (is_clock_replaced()) return replaced_clock().wait(events, processes, count, until);
  ::poll(events, count, static_cast<int>(std::ceil(1000 * std::clamp(until - now(), 0.0, 1.0))));
}

}  // namespace servefit::qualify
