// Seeded random numbers. The standard distributions differ between libraries, so a seed would not
// reproduce a result elsewhere; these are spelled out. The generator is SplitMix64 (Steele, Lea and Flood).
#pragma once

#include <cstdint>

namespace servefit {

class Random {
 public:
  /// Generators of one seed and different streams are independent.
  explicit Random(std::uint64_t seed, std::uint64_t stream = 0) : state_(seed ^ scramble(stream)) {}

  std::uint64_t bits() { return scramble(state_ += 0x9E3779B97F4A7C15); }
  /// Above 0 and below 1.
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }
  /// From `least` to `most`, both included.
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(most - least + 1));
  }
  /// Mean 0, standard deviation 1.
  double normal();
  /// Mean 1, and standard deviation `variation`: 0 is constant, and 1 exponential.
  double gamma(double variation);

 private:
  static constexpr std::uint64_t scramble(std::uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  std::uint64_t state_;
};

}  // namespace servefit
