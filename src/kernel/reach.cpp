#include "kernel/reach.h"

#include <algorithm>
#include <cmath>

namespace servefit {

double Reach::keys(double length) const {
  const double entries = length / ratio;
  const auto most = static_cast<double>(limit);
  if (kind == Kind::full) return entries;
  if (kind == Kind::chunk) return entries - most * std::max(0.0, std::ceil(entries / most) - 1);
  return std::min(entries, most);
}

double Reach::pairs(double cached, double queries) const {
  const double span = static_cast<double>(limit) * ratio;  // the limit in tokens
  const auto triangle = [](double n) { return n * (n + 1) / 2; };
  const auto up_to = [&](double length) {
    if (kind == Kind::full || length <= span) return triangle(length);
    if (kind != Kind::chunk) return triangle(span) + (length - span) * span;
    const double chunks = std::floor(length / span);
    return chunks * triangle(span) + triangle(length - chunks * span);
  };
  return (up_to(cached + queries) - up_to(cached)) / ratio;
}

double Reach::kept(double length) const {
  const double entries = length / ratio;
  return kind == Kind::window || kind == Kind::chunk ? std::min(entries, static_cast<double>(limit))
                                                     : entries;
}

}  // namespace servefit
