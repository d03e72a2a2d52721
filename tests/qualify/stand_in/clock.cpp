// Script: `signal` is raised in the supervisor `signal_at` seconds into the run. With `pace`, time is not
// simulated but runs that many times as fast as real time.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "qualify/stand_in/world.h"

namespace stand_in {
namespace {

// A process that falls asleep sends SIGURG, which is let in only while the supervisor waits.
const sigset_t& become_supervisor() {
  static sigset_t waiting = [] {
    world().supervisor = ::getpid();
    static_cast<void>(std::signal(SIGURG, [](int /*number*/) {}));
    sigset_t blocked;
    sigset_t earlier;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGURG);
    sigprocmask(SIG_BLOCK, &blocked, &earlier);
    return earlier;
  }();
  return waiting;
}

// When the first of them wakes; 0 if one is awake.
double first_waking(const int* processes, int count) {
  double first = kNever;
  for (int i = 0; i < count; ++i) {
    const auto& all = world().sleepers;
    const auto* own = std::find_if(all.begin(), all.end(),
                                   [&](const Sleeper& sleeper) { return sleeper.process == processes[i]; });
    if (own == all.end() || own->asleep == 0) return 0;
    first = std::min(first, own->until);
  }
  return first;
}

}  // namespace

extern "C" double servefit_clock_now() {
  if (script("pace") > 0)
    return script("pace") *
           std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
  if (world().supervisor == 0) become_supervisor();
  return now();
}

extern "C" void servefit_clock_wait(pollfd* events, const int* processes, int count, double until) {
  if (script("pace") > 0) {
    ::poll(events, count, 5);
    return;
  }
  const sigset_t& waiting = become_supervisor();
  while (true) {
    const double next = first_waking(processes, count);
    const timespec patience = {next == 0 ? 1 : 0, 0};
    if (::ppoll(events, count, &patience, &waiting) > 0 || (next != 0 && ::poll(events, count, 0) > 0))
      return;
    if (next == 0) continue;
    if (world().elapsed >= script("signal_at", kNever) && !world().signalled) {
      world().signalled = true;
      static_cast<void>(std::raise(static_cast<int>(script("signal", SIGTERM))));
      return;
    }
    if (next > now() && now() >= until) return;
    world().elapsed = std::max(now(), std::min(next, until)) - kEpoch;
    for (Sleeper& sleeper : world().sleepers) {
      if (sleeper.process == 0) break;
      if (sleeper.asleep != 0 && sleeper.until <= now()) wake(sleeper);
    }
  }
}

}  // namespace stand_in
