#pragma once

#include "device/device.h"
#include "kernel/shape.h"

namespace servefit {

/// The time of a communication shape on a device's links.
struct Transfer {
  Seconds fixed;    ///< launches and hop latencies
  Seconds moving;   ///< the bytes at the links' sustained rates
  Seconds at_peak;  ///< the bytes at their data-sheet rates
};

/// Throws InputError if no link tier joins the GPUs.
Transfer transfer_of(const Device& device, const Collective& shape);
Transfer transfer_of(const Device& device, const ExpertExchange& shape);
Transfer transfer_of(const Device& device, const Copy& shape);

}  // namespace servefit
