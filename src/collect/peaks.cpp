#include "collect/peaks.h"

#include <fmt/core.h>

#include <cmath>

#include "base/document.h"
#include "kernel/roofline.h"

namespace servefit {
namespace {

/// Up to four significant digits, so that the figure still bounds what was measured.
double rounded_up(double value) {
  const double scale = std::pow(10, 3 - std::floor(std::log10(value)));
  return std::ceil(value * scale - 1e-6) / scale;
}

const char* generation_of(int capability) {
  return capability >= 100  ? "blackwell"
         : capability >= 90 ? "hopper"
         : capability == 89 ? "ada"
         : capability >= 80 ? "ampere"
                            : "turing";
}

}  // namespace

std::vector<Shape> Peaks::probes(const exec::DeviceInfo& device) {
  const std::int64_t side = device.compute_capability > 0 ? 8192 : device.processors > 8 ? 2048 : 1024;
  // One token through a weight of four times the cache.
  std::vector<Shape> shapes = {
      Gemm{1, std::max<std::int64_t>(device.cache_bytes / 2048 / 128, 16) * 128, 4096}};
  for (const Dtype type : {Dtype::bf16, Dtype::int8, Dtype::fp8, Dtype::nvfp4}) {
    shapes.emplace_back(Gemm{static_cast<double>(side), side, side, {type, type}});
  }
  return shapes;
}

void Peaks::add(const Shape& shape, const KernelTiming& measurement) {
  if (const auto* sum = std::get_if<Collective>(&shape)) {
    link_ = std::max(
        link_, BytesPerSecond{sum->size.value * 2 * (sum->gpus - 1) / sum->gpus / measurement.time.value});
    linked_ = std::max(linked_, sum->gpus);
    return;
  }
  // The work of experts is an estimate, and warm rows do not reach memory.
  if (std::holds_alternative<Experts>(shape)) return;
  const Work work = work_of(shape);
  if (measurement.cold)
    bandwidth_ = std::max(bandwidth_, BytesPerSecond{work.traffic.value / measurement.time.value});
  if (work.flops.value == 0) return;
  products_[work.type] =
      std::max(products_[work.type], FlopsPerSecond{work.flops.value / measurement.time.value});
}

void Peaks::add(const Device& earlier) {
  bandwidth_ = std::max(bandwidth_, earlier.bandwidth);
  for (auto& [type, rate] : products_) rate = std::max(rate, earlier.matrix_peak(type));
  if (earlier.links.empty()) return;
  link_ = std::max(link_, earlier.links.front().bandwidth);
  linked_ = std::max(linked_, earlier.links.front().devices);
}

std::string Peaks::device_file(const std::string& name, const exec::DeviceInfo& device) const {
  const bool gpu = device.compute_capability > 0;
  Node file =
      Node::map({{"schema", 1}, {"name", name}, {"title", device.name}, {"vendor", gpu ? "nvidia" : "cpu"}});
  if (gpu) file.set("generation", generation_of(device.compute_capability));
  file.set("memory_mib", device.memory_bytes >> 20);
  file.set("bandwidth_gb_per_s", rounded_up(bandwidth_.value / 1e9));
  Node& products = file.set("matrix_tflops", Node::map());
  for (const auto& [type, rate] : products_) products.set(name_of(type), rounded_up(rate.value / 1e12));
  if (!gpu) {
    // Otherwise it would borrow a GPU's curves.
    file.set("compute_efficiency", 0.8);
    file.set("memory_efficiency", 0.8);
  }
  if (link_.value >= 1e9) {
    const double rate = rounded_up(std::min(link_, bandwidth_).value / 1e9);
    file.set("links", Node::list())
        .push(Node::map({{"name", "measured"}, {"devices", linked_}, {"gb_per_s", rate}, {"efficiency", 1}}));
  }
  file.set("devices_per_node", linked_);
  file.set("notes", Node::list())
      .push("Rates are the best that library kernels reached, not a data sheet's.");
  file.set("sources", Node::list()).push(fmt::format("servefit collect, with {}", device.versions));
  return to_yaml_text(file);
}

}  // namespace servefit
