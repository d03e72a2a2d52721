// What the readers of both device formats share: plausible ranges, and defaults for missing facts.
#pragma once

#include <string>
#include <string_view>

#include "base/node.h"
#include "device/device.h"

namespace servefit {

/// The range of one kind of figure in base units. Each is wide enough for any accelerator, and narrow enough
/// that a figure in a neighbouring unit (TB/s for GB/s) falls outside it.
struct PlausibleRange {
  double least;
  double most;
};

inline constexpr PlausibleRange kPlausibleMemory = {1e9, 4.5e12};
inline constexpr PlausibleRange kPlausibleBandwidth = {40e9, 40e12};
inline constexpr PlausibleRange kPlausiblePeak = {1e11, 2e17};
inline constexpr PlausibleRange kPlausibleLink = {1e9, 20e12};
inline constexpr PlausibleRange kPlausibleDelay = {5e-8, 1e-3};
inline constexpr PlausibleRange kPlausibleShare = {0.01, 1};
inline constexpr PlausibleRange kPlausibleWatts = {5, 20'000};

/// A figure written in `unit`, of which one is `scale` base units, as base units.
double read_figure(const Node& figure, std::string_view unit, double scale, PlausibleRange range);

/// The assumed delay of one hop: 1 us on a scale-up fabric, 2.5 us at PCIe's rates, 5 us on a network.
Seconds assumed_hop(const LinkTier& tier);

/// Fills what a file left out, noting each default, and checks the figures against each other.
/// A failure is reported at `peaks`.
void complete_device(Device& device, const Node& peaks);

Device parse_system_file(const Node& document, std::string name);

}  // namespace servefit
