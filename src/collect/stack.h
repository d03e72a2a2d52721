// A model's layers as one graph, to set a step's measured time beside the one that tables predict.
#pragma once

#include "collect/trial.h"
#include "model/model.h"

namespace servefit {

/// `sequences` equal sequences, each with `tokens` new ones after `cached` earlier ones.
struct StackLoad {
  int sequences = 1;
  int tokens = 1;
  int cached = 0;
};

/// Why the executor cannot run the model's layers; empty if it can.
std::string stack_refusal(const Model& model);

/// Every layer, with random weights of its own, on one device. The embedding and the head are left out.
class LayerStack {
 public:
  /// The model must have no stack_refusal, and outlive the stack.
  LayerStack(const std::shared_ptr<exec::Backend>& backend, const Model& model);

  /// The time of one step. Throws OutOfMemory.
  KernelTiming measure(const StackLoad& load, const StoppingRule& rule);

 private:
  const Model& model_;
  exec::Tensors tensors_;
};

/// The same step as kernel shapes, each with its number of calls.
std::vector<std::pair<Shape, double>> stack_shapes(const Model& model, const StackLoad& load);

struct StackCheck {
  std::string model;
  StackLoad load;
  Seconds predicted;
  Seconds measured;

  double error() const { return predicted / measured - 1; }
};

}  // namespace servefit
