// The text format of fitted curves:
//
//   servefit-curves 1
//   curve DEVICE ENGINE VERSION FAMILY STORED COMPUTE FLAVOUR REPLACED
//   <the times at the knots, in microseconds, lattice after lattice and last axis fastest>
//
// REPLACED counts the rows that held host launch time. A line that starts with # is a comment.
#pragma once

#include <string>

#include "cost/curve.h"

namespace servefit {

inline constexpr Bytes kMaxCurveFileSize = mebibytes(64);

struct CurveLabel {
  std::string device;
  std::string engine;
  std::string version;
  KernelVariant variant;
  std::size_t replaced = 0;
};

struct LabelledCurve {
  CurveLabel label;
  Curve curve;
};

/// A curve whose numbers are still text, since a run needs few of a file's curves.
struct StoredCurve {
  CurveLabel label;
  std::string_view numbers;
  std::string_view file;
  int line = 0;

  /// Throws InputError unless there is one positive time for each knot, and none falls along an axis.
  Curve parse() const;
};

/// `text` and `name` must outlive the result. Throws InputError with the line.
std::vector<StoredCurve> index_curves(std::string_view text, std::string_view name);

std::string to_curve_text(const std::vector<LabelledCurve>& curves);

}  // namespace servefit
