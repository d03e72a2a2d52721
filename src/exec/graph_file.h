// Graphs as JSON or YAML files; docs/graph.md has the format.
#pragma once

#include "base/node.h"
#include "exec/executor.h"

namespace servefit::exec {

struct GraphFile {
  /// Starts with `values`, if there are any, or else with the pattern.
  struct Input {
    std::string name;
    Spec spec;
    std::vector<double> values;
    Pattern pattern;
  };
  std::vector<Input> inputs;
  Graph graph;

  /// Gives the inputs their starting values, and first allocates those that are missing.
  void reset(Tensors& tensors) const;
};

/// Throws InputError.
GraphFile parse_graph(const Node& document);

}  // namespace servefit::exec
