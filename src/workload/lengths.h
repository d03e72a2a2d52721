// How long synthetic prompts and outputs are.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "stats/random.h"

namespace servefit {

/// A distribution of token counts. Draws are whole and at least 1.
struct Lengths {
  enum class Form : std::uint8_t { uniform, normal, lognormal, exponential };
  Form form = Form::uniform;
  double mean = 1;
  double spread = 0;  ///< half the range if uniform, else the standard deviation

  static Lengths fixed(int tokens) { return between(tokens, tokens); }
  static Lengths between(int least, int most) {
    return {Form::uniform, (least + most) / 2.0, (most - least) / 2.0};
  }
  /// Uniform from `ratio` times `most` to `most`, as benchmark clients draw them.
  static Lengths up_to(int most, double ratio);

  int draw(Random& random) const;
};

/// "1024", "512..2048", "normal:MEAN:SD", "lognormal:MEAN:SD" or "exponential:MEAN". Throws InputError.
Lengths parse_lengths(std::string_view text);

/// One kind of request in a mix.
struct LengthBin {
  Lengths input;
  Lengths output;
  double weight = 1;
};

/// "INPUT/OUTPUT" or "INPUT/OUTPUT=WEIGHT". Throws InputError.
LengthBin parse_length_bin(std::string_view text);

}  // namespace servefit
