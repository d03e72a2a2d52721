#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "page/page.h"

namespace servefit {

/// What an axis must span: its points and its limit, and zero if it is linear. It is never empty.
/// On a logarithmic axis, `low` and `high` are powers of ten.
struct AxisRange {
  bool logarithmic;
  double low = std::numeric_limits<double>::max();
  double high = std::numeric_limits<double>::lowest();

  AxisRange(const Chart& chart, const Chart::Axis& axis, double Chart::Point::*coordinate)
      : logarithmic(axis.logarithmic) {
    const auto include = [this](double value) {
      if (!shows(value)) return;
      low = std::min(low, transformed(value));
      high = std::max(high, transformed(value));
    };
    include(0);
    if (axis.limit) include(*axis.limit);
    for (const auto& series : chart.series) {
      for (const auto& point : series.points) include(point.*coordinate);
    }
    if (low > high) low = high = 0;
    if (high - low < 1e-12) high = low + 1;
  }

  double transformed(double value) const { return logarithmic ? std::log10(value) : value; }
  double restored(double at) const { return logarithmic ? std::pow(10, at) : at; }
  bool shows(double value) const { return std::isfinite(transformed(value)); }
  /// 0 at the low end and 1 at the high end.
  double share(double value) const { return (transformed(value) - low) / (high - low); }
};

}  // namespace servefit
