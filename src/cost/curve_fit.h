#pragma once

#include "cost/curve.h"

namespace servefit {

struct CurveSample {
  CurveSizes sizes;
  Seconds time;
};

/// The monotone curve with about the least absolute error in log time. `samples` must not be empty.
Curve fit_curve(std::span<const Lattice> lattices, const std::vector<CurveSample>& samples);

}  // namespace servefit
