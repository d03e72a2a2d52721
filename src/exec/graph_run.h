#pragma once

#include "base/progress.h"
#include "exec/graph_file.h"

namespace servefit::exec {

struct GraphRun {
  struct Output {
    std::string name;
    Spec spec;
    std::vector<double> first_values;
    /// Of the finite values; NaN if there are none.
    double least = 0;
    double most = 0;
    double mean = 0;
    std::int64_t not_finite = 0;
  };
  DeviceInfo device;
  std::size_t ranks = 1;
  std::size_t instructions = 0;
  std::size_t calls = 0;
  std::int64_t runs = 1;
  std::int64_t temporary_bytes = 0;
  Seconds time;                 ///< of all the runs
  std::vector<Output> outputs;  ///< of the first rank
};

struct RunRequest {
  std::int64_t runs = 1;
  std::int64_t values = 0;  ///< to keep of each output
  Fusion fusion = Fusion::on;
};

/// Runs the graph once to warm up, and then from its starting values. Every rank starts with the same.
GraphRun run_graph(const GraphFile& file, std::span<const std::shared_ptr<Backend>> ranks,
                   const RunRequest& request, const Progress& progress);

}  // namespace servefit::exec
