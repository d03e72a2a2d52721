#include "kernel/shape.h"

namespace servefit {
namespace {

double& load_of(Gemm& shape) { return shape.m; }
double& load_of(Attention& shape) { return shape.sequences; }
double& load_of(Experts& shape) { return shape.tokens; }
double& load_of(Scan& shape) { return shape.tokens; }
double& load_of(Elementwise& shape) { return shape.traffic.value; }
double& load_of(Collective& shape) { return shape.size.value; }
double& load_of(ExpertExchange& shape) { return shape.tokens; }
double& load_of(Copy& shape) { return shape.size.value; }

}  // namespace

Shape scaled(Shape shape, double factor) {
  std::visit([factor](auto& kind) { load_of(kind) *= factor; }, shape);
  return shape;
}

}  // namespace servefit
