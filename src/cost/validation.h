// The error of curves and of interpolation, on rows that they have not seen.
#pragma once

#include "cost/fitting.h"

namespace servefit {

enum class Trial : std::uint8_t {
  fitted,        ///< a curve fitted without one shape in five, with all of that shape's loads
  interpolated,  ///< a GEMM table without one (n, k) pair in ten
  borrowed,      ///< the built-in curves of other devices
};

struct TrialErrors {
  Trial trial = Trial::fitted;
  CurveLabel label;
  std::vector<float> errors;  ///< |predicted / measured - 1| of each row that is a measurement
};

std::vector<TrialErrors> run_trials(const KernelDatabase& database, const std::string& engine,
                                    const Progress& progress = {});

struct ErrorSummary {
  Trial trial = Trial::fitted;
  std::string kernels;  ///< "GEMM", "attention", ...
  std::size_t rows = 0;
  double median = 0;  ///< pooled over all rows
  double p90 = 0;
  CurveLabel worst;  ///< the table with the highest median
  double worst_median = 0;
};

std::vector<ErrorSummary> summarise_trials(const std::vector<TrialErrors>& trials);

}  // namespace servefit
