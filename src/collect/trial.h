// A kernel shape as a graph, and its time by the rules in docs/collect.md.
#pragma once

#include <functional>

#include "exec/executor.h"
#include "kernel/shape.h"

namespace servefit {

using Ranks = std::span<const std::shared_ptr<exec::Backend>>;

/// Why the back end cannot run shapes of this kind and format; empty if it can.
std::string shape_refusal(exec::Backend& backend, const Shape& shape);

/// The memory that one copy of the shape's tensors takes.
Bytes footprint_of(const Shape& shape);

struct StoppingRule {
  int least_samples = 10;
  Seconds least_time = milliseconds(50);
  double error = 0.005;    ///< the standard error of the mean, as a share of it
  Seconds most_time{1.5};  ///< after which three samples do

  static StoppingRule quick() { return {3, milliseconds(10), 0.02, milliseconds(100)}; }
  /// Each sample is the seconds of one timed run.
  bool is_met(std::span<const double> samples) const;
};

struct KernelTiming {
  Seconds time;      ///< the median
  double noise = 0;  ///< the samples' standard deviation, as a share of their mean
  int samples = 0;
  int dropped = 0;         ///< because the device ran slow
  bool throttled = false;  ///< it stayed slow, so such samples count
  bool cold = true;        ///< the copies in rotation were at least twice the cache
};

/// Calls `sample` until the rule is met. A sample below three quarters of the normal pace is dropped, and
/// followed by a `pause`.
KernelTiming take_samples(const std::function<exec::Timing()>& sample, const StoppingRule& rule,
                          const std::function<void(Seconds)>& pause);
KernelTiming take_samples(const std::function<exec::Timing()>& sample, const StoppingRule& rule);

/// The device has no kernel or no room for one shape.
struct ShapeRefused : Unavailable {
  using Unavailable::Unavailable;
};

/// The time of one call. A collective takes all its ranks, and other shapes one. Throws ShapeRefused.
KernelTiming measure_shape(Ranks ranks, const Shape& shape, const StoppingRule& rule);

}  // namespace servefit
