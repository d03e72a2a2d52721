#pragma once

#include "serving/estimate.h"

namespace servefit {

/// A fleet, its traffic and how it performs.
struct Deployment {
  Fleet fleet;
  Traffic traffic;  ///< its isl includes the tokens that images become
  Steady steady;
  std::optional<std::string> fault;  ///< why it does not fit; `steady` then holds only the concurrency

  const Platform& platform() const { return *fleet.pools.front().platform; }
  bool prefills() const { return fleet.mode() != "decode"; }
  bool decodes() const { return fleet.mode() != "prefill" && traffic.osl > 1; }

  /// Generated tokens; for a prefill pool alone, prompt tokens.
  double tokens_per_s() const {
    return steady.requests_per_s * (fleet.mode() == "prefill" ? traffic.isl : traffic.osl);
  }
  double tokens_per_s_per_gpu() const { return tokens_per_s() / fleet.gpus(); }
  std::optional<double> usd_per_million_tokens() const {
    const auto hourly = fleet.usd_per_hour();
    if (!hourly || fault) return {};
    return *hourly / 3600 / tokens_per_s() * 1e6;
  }
};

}  // namespace servefit
