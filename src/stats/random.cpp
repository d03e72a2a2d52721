#include "stats/random.h"

#include <cmath>
#include <numbers>

namespace servefit {

// Box and Muller.
double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

// Marsaglia and Tsang's rejection method. It needs a shape of at least 1; a smaller shape k is drawn as
// k + 1 and multiplied by u^(1/k).
double Random::gamma(double variation) {
  if (variation == 0) return 1;
  if (variation == 1) return -std::log(uniform());
  const double shape = 1 / (variation * variation);
  const double boost = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  for (;;) {
    const double x = normal();
    const double root = 1 + x / std::sqrt(9 * d);
    const double v = root * root * root;
    if (v > 0 && std::log(uniform()) < x * x / 2 + d * (1 - v + std::log(v))) return d * v * boost / shape;
  }
}

}  // namespace servefit
