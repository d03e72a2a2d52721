#pragma once

#include "device/device.h"
#include "kernel/shape.h"

namespace servefit {

/// The arithmetic and memory traffic of a compute shape. Both are zero for communication.
struct Work {
  Flops flops;
  Bytes traffic;
  Dtype type = Dtype::bf16;  ///< of the arithmetic; fp32 stands for the vector units
};

Work work_of(const Shape& shape);

/// The time below which no kernel can go: data-sheet peaks and no launch cost.
Seconds roofline(const Device& device, const Shape& shape);

/// Shares of the data-sheet peaks that kernels reach.
struct Efficiency {
  double compute = 0.7;
  double memory = 0.8;
};

/// Launch cost, plus the work at these efficiencies or the transfer over the device's links.
Seconds modelled_time(const Device& device, const Shape& shape, Efficiency efficiency);

}  // namespace servefit
