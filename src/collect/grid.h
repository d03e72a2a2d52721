// Which shapes to measure.
#pragma once

#include <span>

#include "model/model.h"

namespace servefit {

/// The distinct kernels that the models run over their layouts of up to `gpus` GPUs, each at a load of one.
std::vector<Shape> kernels_of(std::span<const Model> models, int gpus);

/// A grid of products and attention heads that tables can interpolate for most dense models.
std::vector<Shape> default_kernels(int gpus, bool quick);

/// One row of a table. Rounds are measured in order, so that a short budget still spans every series.
struct GridPoint {
  Shape shape;
  int round = 0;
  bool smallest = false;  ///< of its series
};

std::vector<GridPoint> loads_of(const Shape& kernel, bool quick);

}  // namespace servefit
