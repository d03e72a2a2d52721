// Every threshold of a verdict. docs/qualify.md says which of them have not been tried on hardware.
#pragma once

namespace servefit::qualify::limits {

// Shares of a phase's duration.
inline constexpr double kPowerCapShare = 0.05;
inline constexpr double kThermalShare = 0.01;
inline constexpr double kSyncBoostShare = 0.01;
/// Without a counter, one sample may have caught a slowdown of any length.
inline constexpr int kLeastThrottledSamples = 2;

// Shares of the rated power.
inline constexpr double kCappedPower = 0.90;
inline constexpr double kLoweredLimit = 0.95;
inline constexpr double kLowPeak = 0.90;
inline constexpr double kHighPeak = 1.05;

inline constexpr double kLockedClock = 0.90;
inline constexpr double kStability = 85;

// Shares of another rate: the best peer's, the median peer's, a healthy card's and the data sheet's.
inline constexpr double kSlowVsPeers = 0.90;
inline constexpr double kFarBelowPeers = 0.75;
inline constexpr double kBelowHealthy = 0.60;
inline constexpr double kFarBelowHealthy = 0.25;
inline constexpr double kFarBelowDataSheet = 0.10;
/// Smaller tests do not fill a GPU, so their rates are not set against a healthy card's.
inline constexpr int kLeastComparableMatrix = 4096;
inline constexpr double kLeastComparableMemoryBytes = 1 << 30;

/// With more of its memory in use before the load, a GPU is busy even if no process is listed.
inline constexpr double kBusyMemory = 0.25;

inline constexpr double kLowServerRatio = 0.75;
inline constexpr double kHighServerRatio = 1.25;

// Percent of the host's CPUs.
inline constexpr double kHostMean = 20;
inline constexpr double kHostMax = 40;
inline constexpr double kHostDeviation = 12;

/// Degrees above the median of a fleet's GPUs of the same model.
inline constexpr double kHotInFleet = 15;

}  // namespace servefit::qualify::limits
