#pragma once

#include "calibrate/replay.h"

namespace servefit {

/// Fits engine profiles to any subset of some runs.
class ProfileFitter {
 public:
  enum class Goal : std::uint8_t {
    shared,  ///< what engines, device generations and architectures do at large, from physical priors alone
    local,   ///< how these set-ups differ from a calibration
  };

  /// `replays` must outlive the fitter. Each is simulated once under `reference`.
  ProfileFitter(const std::vector<Replay>& replays, const Calibration& reference, const Progress& progress);

  /// Simulates again, under a calibration nearer to the fits that will follow.
  void anchor(const Calibration& reference, const Progress& progress);
  /// What the last simulation gave.
  const std::vector<Latencies>& simulated() const { return simulated_; }

  /// Whether the run can be fitted: it was predicted, it has a measured latency, and its engine is not old.
  bool usable(std::size_t row) const;

  /// `start` with the adjustments that the usable ones of these rows call for. Safe from many threads.
  Calibration fit(const Calibration& start, Goal goal, const std::vector<std::size_t>& rows) const;

  /// The approximation, corrected by its ratio to the simulation at the anchor.
  Latencies predict(std::size_t row, const Terms& terms) const;

 private:
  const std::vector<Replay>& replays_;
  std::vector<Latencies> simulated_;
  std::vector<std::array<double, 2>> ratios_;  ///< TTFT, TPOT
};

}  // namespace servefit
