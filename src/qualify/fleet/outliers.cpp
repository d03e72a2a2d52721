// The best of thousands of GPUs is luck, so here both limits are set against the median.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "qualify/fleet/fleet.h"
#include "qualify/limits.h"
#include "stats/percentiles.h"

namespace servefit::qualify {
namespace {

enum class FigureKind : std::uint8_t { rate, temperature, gpu_count };

struct FleetFigure {
  FigureKind kind;
  std::string name;
  std::string_view unit;
  double value;
  FleetNode* node;
  FleetGpu* gpu;  ///< null for a figure of the node
};

std::map<std::string, std::vector<FleetFigure>> comparable_figures(std::vector<FleetNode>& nodes) {
  std::map<std::string, std::vector<FleetFigure>> groups;
  for (FleetNode& node : nodes) {
    const auto add = [&](const std::string& model, int size, FleetFigure figure) {
      groups[fmt::format("{}\n{}\n{}\n{}", node.setting, model, figure.name, size)].push_back(
          std::move(figure));
    };
    for (FleetGpu& gpu : node.gpus) {
      if (!gpu.comparable) continue;
      for (const Rate& rate : gpu.rates)
        add(gpu.inventory.name, rate.size, {FigureKind::rate, rate.name, rate.unit, rate.value, &node, &gpu});
      if (gpu.temperature_c)
        add(gpu.inventory.name, 0,
            {FigureKind::temperature, "temperature", "C", *gpu.temperature_c, &node, &gpu});
    }
    if (node.gpus.empty()) continue;
    const std::string& model = node.gpus.front().inventory.name;
    if (node.busbw_gbps)
      add(model, node.nccl_ranks, {FigureKind::rate, "NCCL bus", "GB/s", *node.busbw_gbps, &node, nullptr});
    add(model, 0,
        {FigureKind::gpu_count, "count", "", static_cast<double>(node.gpus_present), &node, nullptr});
  }
  return groups;
}

void mark_outlier(FleetNode& node, Status status, std::string finding) {
  node.outlier = true;
  node.status = std::max(node.status, status);
  node.findings.push_back(std::move(finding));
}

/// A GPU's or a node's rate that is lowest against its median.
struct WeakestRate {
  const FleetFigure* figure = nullptr;
  double median = 0;
  double share() const { return figure->value / median; }
};

void judge_weakest(const WeakestRate& weakest) {
  const auto& [kind, name, unit, value, node, gpu] = *weakest.figure;
  const double share = weakest.share();
  node->share_of_median = std::min(node->share_of_median.value_or(share), share);
  if (gpu != nullptr) gpu->share_of_median = share;
  if (share >= limits::kSlowVsPeers) return;
  const bool far = share < limits::kFarBelowPeers;
  const std::string clause =
      fmt::format("{} rate of {} {} is {} of the fleet's median of {}", name, format_figure(value), unit,
                  format_percent(share), format_figure(weakest.median));
  const bool named = gpu != nullptr && !node->setting.starts_with("cpu");
  mark_outlier(*node, far ? Status::failed : Status::ok,
               fmt::format("{} {}.", named ? fmt::format("GPU {}'s", gpu->inventory.index) : "Its", clause));
  if (gpu == nullptr) return;
  gpu->causes.add(far ? Reason::far_below_peers : Reason::slow_vs_peers, "its " + clause);
  if (far) gpu->status = Status::failed;
}

}  // namespace

void mark_outliers(std::vector<FleetNode>& nodes) {
  const auto groups = comparable_figures(nodes);
  std::map<std::pair<FleetNode*, FleetGpu*>, WeakestRate> weakest;
  for (const auto& [key, figures] : groups) {
    std::vector<double> values;
    values.reserve(figures.size());
    for (const FleetFigure& figure : figures) values.push_back(figure.value);
    const double median = percentile(values, 50);
    for (const FleetFigure& figure : figures) {
      if (figure.kind == FigureKind::rate && median > 0) {
        WeakestRate& lowest = weakest[{figure.node, figure.gpu}];
        if (lowest.figure == nullptr || figure.value / median < lowest.share()) lowest = {&figure, median};
      } else if (figure.kind == FigureKind::temperature && figure.value > median + limits::kHotInFleet) {
        mark_outlier(*figure.node, Status::ok,
                     fmt::format("GPU {} ran at {:.0f} C, against the fleet's median of {:.0f} C.",
                                 figure.gpu->inventory.index, figure.value, median));
      } else if (figure.kind == FigureKind::gpu_count && figure.value < median) {
        mark_outlier(*figure.node, Status::partial,
                     fmt::format("Its driver sees {}, and that of the median node of its kind {:g}.",
                                 counted(figure.value, "GPU"), median));
      }
    }
  }
  for (const auto& [owner, rate] : weakest) judge_weakest(rate);
}

}  // namespace servefit::qualify
