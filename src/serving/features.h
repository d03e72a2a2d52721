#pragma once

#include <cmath>

namespace servefit {

/// Speculative decoding: each step checks `draft` guessed tokens, each kept with probability `acceptance` if
/// those before it were.
struct Speculation {
  int draft = 0;
  double acceptance = 0.7;

  /// Tokens that a sequence puts into a decode step.
  int step_tokens() const { return draft + 1; }
  /// Tokens that it gains from one on average: 1 + a + a^2 + ... + a^draft.
  double gained_tokens() const {
    return acceptance < 1 && draft > 0 ? (1 - std::pow(acceptance, draft + 1)) / (1 - acceptance) : draft + 1;
  }
};

struct Images {
  int per_request = 0;
  int width = 1024;
  int height = 1024;
};

}  // namespace servefit
