#pragma once

#include <cmath>

#include "exec/module.h"

namespace servefit::exec {

/// For each token of a rope call, d/2 cosines and then their sines. Angles at long positions need doubles.
inline std::vector<float> turns_of(const Call& call) {
  const std::int64_t tokens = call.output.spec.shape[1];
  const std::int64_t half = call.output.spec.columns() / 2;
  std::vector<float> turns(tokens * 2 * half);
  for (std::int64_t i = 0; i < half; ++i) {
    const double rate = std::pow(call.attributes.theta, -static_cast<double>(i) / half);
    for (std::int64_t token = 0; token < tokens; ++token) {
      const double angle = (call.attributes.position + token) * rate;
      turns[token * 2 * half + i] = std::cos(angle);
      turns[token * 2 * half + half + i] = std::sin(angle);
    }
  }
  return turns;
}

}  // namespace servefit::exec
