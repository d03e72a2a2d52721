#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "base/units.h"

namespace servefit {

/// Simulated time. Whole numbers make a result independent of the order of its sums.
using Nanos = std::int64_t;

inline Nanos to_nanos(Seconds time) { return std::llrint(time.value * 1e9); }
constexpr Seconds from_nanos(Nanos time) { return Seconds{static_cast<double>(time) / 1e9}; }

inline constexpr int kMaxRequestTokens = 100'000'000;
inline constexpr std::int64_t kMaxRequests = 100'000'000;
/// How long arrivals may go on: ten years.
inline constexpr Seconds kMaxWorkloadSpan{3660.0 * 86400};

struct Request {
  Nanos arrival = 0;
  int input = 1;   ///< the whole prompt
  int output = 1;  ///< generated tokens, the first included
  int cached = 0;  ///< the part of the prompt that is taken to be in every worker's cache
  /// Which repeat of its trace it belongs to. Repeats share no prefixes.
  std::uint32_t pass = 0;
  /// One id for each block of the prompt. Equal ids mean equal prompts up to the end of that block.
  std::span<const std::uint32_t> prefix;
};

}  // namespace servefit
