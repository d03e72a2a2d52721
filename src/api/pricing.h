#pragma once

#include "api/command.h"
#include "cost/pricer.h"

namespace servefit {

/// The flags that choose where kernel times come from. Each command binds --engine itself.
inline void bind_pricing_flags(Flags& flags, PricerOptions& options) {
  flags.text("engine-version", "V", options.engine_version,
             "The engine's release (default: the newest known)");
}

}  // namespace servefit
