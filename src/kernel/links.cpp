// Collectives run tier by tier. Where a tier joins n subgroups that each hold m of the group's GPUs, a gather
// or scatter of S bytes sends (S / m) (n - 1) / n from each GPU over that tier, in log2(n) hops; an
// all-reduce does both. On a mesh a group uses only the links between its members. Check: an all-reduce of 80
// MB over 8 switched GPUs at 400 GB/s moves for 2 x 70 MB / 400 GB/s = 350 us.
//
// An all-to-all sends each peer its share directly. The tiers work at the same time, so the slowest counts.
#include "kernel/links.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace servefit {
namespace {

// Calls visit(tier, rate, inner, joined) for each tier that raises the number of joined GPUs from `inner`.
template <class Visit>
void for_each_tier(const Device& device, int gpus, int stride, Visit visit) {
  double inner = 1;
  for (const LinkTier& tier : device.links) {
    const double joined = std::min(gpus, tier.devices / stride);
    if (joined <= inner) continue;
    const double share = tier.mesh ? (joined - 1) / (tier.devices - 1) : 1;
    visit(tier, tier.bandwidth * share, inner, joined);
    inner = joined;
  }
  if (inner < gpus) {
    throw InputError(
        fmt::format("{} has no link that joins {} devices; add one under \"links\" in a device file",
                    device.name, gpus * stride));
  }
}

// `sent(inner, joined)` is the bytes that one GPU sends over the tier between those group sizes.
template <class Sent>
Transfer direct_transfer(const Device& device, int gpus, int stride, Sent sent) {
  Transfer transfer;
  for_each_tier(device, gpus, stride,
                [&](const LinkTier& tier, BytesPerSecond rate, double inner, double joined) {
                  const Seconds time = sent(inner, joined) / rate;
                  transfer.fixed = std::max(transfer.fixed, device.collective_launch + tier.latency);
                  transfer.moving = std::max(transfer.moving, time / tier.efficiency);
                  transfer.at_peak = std::max(transfer.at_peak, time);
                });
  return transfer;
}

}  // namespace

Transfer transfer_of(const Device& device, const Collective& shape) {
  if (shape.kind == CollectiveKind::all_to_all) {
    return direct_transfer(device, shape.gpus, shape.stride, [&](double inner, double joined) {
      return shape.size * (joined - inner) / shape.gpus;
    });
  }
  const double passes = shape.kind == CollectiveKind::all_reduce ? 2 : 1;
  Transfer transfer{.fixed = shape.gpus > 1 ? device.collective_launch : Seconds{}};
  for_each_tier(device, shape.gpus, shape.stride,
                [&](const LinkTier& tier, BytesPerSecond rate, double inner, double joined) {
                  const Seconds time = passes * shape.size * (1 / inner - 1 / joined) / rate;
                  transfer.fixed += passes * std::ceil(std::log2(joined / inner)) * tier.latency;
                  transfer.moving += time / tier.efficiency;
                  transfer.at_peak = std::max(transfer.at_peak, time);
                });
  return transfer;
}

// A token goes once to each GPU, or to each subgroup across an outer tier, that holds any of its experts.
Transfer transfer_of(const Device& device, const ExpertExchange& shape) {
  const Bytes round_trip{shape.tokens * static_cast<double>(shape.hidden) *
                         (bytes_per_element(shape.dispatch) + 2)};
  Transfer transfer = direct_transfer(device, shape.gpus, 1, [&](double inner, double joined) {
    const double reached = 1 - std::pow(1 - inner / shape.gpus, shape.top_k);
    return round_trip * reached * (joined - inner) / inner;
  });
  transfer.fixed *= 2;
  return transfer;
}

Transfer transfer_of(const Device& device, const Copy& shape) {
  Transfer transfer;
  for_each_tier(device, shape.span, 1, [&](const LinkTier& tier, BytesPerSecond, double, double) {
    const Seconds time = shape.size / (tier.bandwidth / (tier.mesh ? tier.devices - 1 : 1));
    transfer = {device.collective_launch + tier.latency, time / tier.efficiency, time};
  });
  return transfer;
}

}  // namespace servefit
