#pragma once

#include <string>
#include <vector>

#include "serving/worker.h"

namespace servefit {

/// Multiply a predicted latency by a band's ends for its 80% interval.
struct Confidence {
  ErrorBands bands;
  /// What no measurement covers, such as "pipeline stages". Each widens the bands.
  std::vector<std::string> extrapolated;
};

/// What a worker of this layout, given prompts of this length, would extrapolate.
std::vector<std::string> extrapolations(const Platform& platform, const Layout& layout, int prompt_tokens,
                                        const MeasuredRange& range);

/// Whether the device is another vendor's than NVIDIA's, and of a generation that no fitted run covers.
bool rests_on_data_sheet(const Platform& platform, const MeasuredRange& range);

/// By the fleet's own calibration, or by another.
Confidence confidence_of(const Fleet& fleet, int prompt_tokens);
Confidence confidence_of(const Fleet& fleet, int prompt_tokens, const Calibration& calibration);

/// The bands of a measured deployment, widened for this many extrapolations.
ErrorBands widened(const ErrorBands& bands, std::size_t extrapolations);

}  // namespace servefit
