#pragma once

#include <cstddef>
#include <functional>

namespace servefit {

/// Runs body(0) to body(count - 1) on all cores, or on $SERVEFIT_THREADS of them. Store results by index,
/// so that they do not depend on the thread count. Of several exceptions, the lowest index's is rethrown.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& body);

}  // namespace servefit
