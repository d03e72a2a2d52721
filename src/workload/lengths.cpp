#include "workload/lengths.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "workload/request.h"

namespace servefit {
namespace {

int parse_tokens(std::string_view text) {
  return static_cast<int>(parse_integer(text, 1, kMaxRequestTokens));
}

}  // namespace

Lengths Lengths::up_to(int most, double ratio) {
  return between(std::clamp(static_cast<int>(most * ratio + 1e-9), 1, most), most);
}

int Lengths::draw(Random& random) const {
  double tokens = mean;
  switch (form) {
    case Form::uniform:
      if (spread == 0) break;
      return static_cast<int>(random.between(std::llrint(mean - spread), std::llrint(mean + spread)));
    case Form::normal: tokens += spread * random.normal(); break;
    case Form::exponential: tokens *= random.gamma(1); break;
    case Form::lognormal: {
      const double variance = std::log1p(spread * spread / (mean * mean));
      tokens *= std::exp(std::sqrt(variance) * random.normal() - variance / 2);
    }
  }
  return static_cast<int>(std::lrint(std::clamp<double>(tokens, 1, kMaxRequestTokens)));
}

Lengths parse_lengths(std::string_view text) {
  if (const auto dots = text.find(".."); dots != std::string_view::npos) {
    const int least = parse_tokens(text.substr(0, dots));
    const int most = parse_tokens(text.substr(dots + 2));
    if (least > most) throw InputError(quote(text) + " runs backwards; put the smaller length first");
    return Lengths::between(least, most);
  }
  if (to_number(text)) return Lengths::fixed(parse_tokens(text));
  const std::vector<std::string_view> parts = split(text, ':');
  constexpr std::array<std::string_view, 3> names = {"normal", "lognormal", "exponential"};
  if (parts.size() > 1) {
    const auto form = static_cast<Lengths::Form>(1 + choose("distribution", parts[0], names));
    const double mean = parse_number(parts[1], 1, kMaxRequestTokens);
    if (form == Lengths::Form::exponential && parts.size() == 2) return {form, mean, mean};
    if (form != Lengths::Form::exponential && parts.size() == 3) {
      return {form, mean, parse_number(parts[2], 0, kMaxRequestTokens)};
    }
  }
  throw InputError(quote(text) +
                   " is not a length; write it like 1024, 512..2048, normal:MEAN:SD, lognormal:MEAN:SD or "
                   "exponential:MEAN");
}

LengthBin parse_length_bin(std::string_view text) {
  const std::vector<std::string_view> weighted = split(text, '=');
  const std::vector<std::string_view> lengths = split(weighted[0], '/');
  if (weighted.size() > 2 || lengths.size() != 2) {
    throw InputError(quote(text) +
                     " is not INPUT/OUTPUT=WEIGHT; write it like 1024/256=3 or 4000..8000/100=1");
  }
  return {parse_lengths(lengths[0]), parse_lengths(lengths[1]),
          weighted.size() == 2 ? parse_number(weighted[1], 1e-9, 1e15) : 1};
}

}  // namespace servefit
