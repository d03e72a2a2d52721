#include "exec/graph_run.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "exec/backend.h"

namespace servefit::exec {
namespace {

GraphRun::Output summarise_output(const Tensors& tensors, const std::string& name, std::int64_t values) {
  constexpr std::int64_t kAtOnce = 1 << 20;
  const Spec& spec = tensors.at(name).spec;
  const std::int64_t count = spec.elements();
  GraphRun::Output output{name, spec, tensors.read(name, 0, std::min(values, count)), NAN, NAN};
  double sum = 0;
  for (std::int64_t first = 0; first < count; first += kAtOnce) {
    for (const double value : tensors.read(name, first, std::min(kAtOnce, count - first))) {
      if (!std::isfinite(value)) {
        ++output.not_finite;
        continue;
      }
      output.least = output.least < value ? output.least : value;
      output.most = output.most > value ? output.most : value;
      sum += value;
    }
  }
  output.mean = sum / static_cast<double>(count - output.not_finite);
  return output;
}

}  // namespace

GraphRun run_graph(const GraphFile& file, std::span<const std::shared_ptr<Backend>> ranks,
                   const RunRequest& request, const Progress& progress) {
  std::deque<Tensors> tensors;
  std::deque<Executor> executors;
  for (const auto& rank : ranks) {
    file.reset(tensors.emplace_back(rank));
    executors.emplace_back(tensors.back()).load(file.graph, request.fusion);
  }
  // The rank that starts last waits for no other.
  const auto time_of = [&](std::int64_t runs) {
    std::vector<Seconds> times(ranks.size());
    on_each_rank(ranks.size(), [&](std::size_t rank) { times[rank] = executors[rank].time(runs).elapsed; });
    return std::ranges::min(times, {}, &Seconds::value);
  };
  const auto in_a_second = static_cast<std::int64_t>(1 / std::max(time_of(1).value, 1e-7)) + 1;
  for (Tensors& own : tensors) file.reset(own);

  GraphRun run{ranks.front()->info(),     ranks.size(), file.graph.instructions.size(),
               executors.front().calls(), request.runs, executors.front().temporary_bytes()};
  for (std::int64_t done = 0; done < request.runs; done += in_a_second) {
    if (progress) progress("Running", static_cast<double>(done) / static_cast<double>(request.runs));
    run.time += time_of(std::min(in_a_second, request.runs - done));
  }
  for (const std::string& name : file.graph.outputs)
    run.outputs.push_back(summarise_output(tensors.front(), name, request.values));
  return run;
}

}  // namespace servefit::exec
