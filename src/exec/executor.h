// Runs a graph on the tensors of one device.
//
//   Tensors tensors(open_backend("cpu"));
//   tensors.allocate("x", {Type::bf16, {64, 256}});
//   tensors.allocate("w", {Type::bf16, {512, 256}});
//   tensors.fill("x", {.seed = 1});
//   tensors.fill("w", {.seed = 2});
//   Executor executor(tensors);
//   executor.load({.instructions = {{Operation::gemm, {"x", "w"}, "y"}}, .outputs = {"y"}});
//   executor.run(100);
//   const std::vector<double> y = tensors.read("y");
#pragma once

#include "exec/graph.h"
#include "exec/tensors.h"

namespace servefit::exec {

enum class Fusion : std::uint8_t { on, off };

/// Several executors may share one Tensors.
class Executor {
 public:
  explicit Executor(Tensors& tensors) : tensors_(tensors) {}

  /// Replaces the loaded graph, and runs nothing. Throws InputError for a fault in the graph, and Unavailable
  /// if the device cannot run it.
  void load(const Graph& graph, Fusion fusion = Fusion::on);

  /// Runs the graph `times` times, with no allocation or look-up, and returns when the work is done.
  void run(std::int64_t times = 1) { program().run(times); }
  Timing time(std::int64_t times = 1) { return program().time(times); }

  /// What one run launches, after fusion.
  std::size_t calls() const { return calls_; }
  /// The memory of temporaries, which share it by lifetime.
  std::int64_t temporary_bytes() const { return temporary_bytes_; }

 private:
  Program& program() const;

  Tensors& tensors_;
  std::shared_ptr<Backend> backend_;
  std::vector<Memory> held_;
  std::unique_ptr<Program> program_;
  std::size_t calls_ = 0;
  std::int64_t temporary_bytes_ = 0;
};

}  // namespace servefit::exec
