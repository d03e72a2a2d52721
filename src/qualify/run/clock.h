// The one monotonic clock of a run, shared by all its processes. A test replaces it with the library that
// $SERVEFIT_CLOCK names, which exports the two functions below with the prefix "servefit_clock_".
#pragma once

#include <poll.h>

namespace servefit::qualify {

/// Seconds.
double now();

/// Returns when a descriptor is ready, at `until`, or sooner. `processes[i]` is the one that writes to
/// `events[i]`.
void wait(pollfd* events, const int* processes, int count, double until);

bool is_clock_replaced();

}  // namespace servefit::qualify
