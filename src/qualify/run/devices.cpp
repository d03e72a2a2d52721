#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "exec/backend.h"
#include "qualify/run/loads.h"

namespace servefit::qualify {
namespace {

void show_cuda_only(const std::vector<Inventory>& gpus) {
  std::vector<std::string> uuids;
  for (const Inventory& gpu : gpus) {
    if (gpu.uuid.empty()) return;
    uuids.push_back(gpu.uuid);
  }
  ::setenv("CUDA_VISIBLE_DEVICES", joined(uuids, ",").c_str(), 1);
}

// NVML writes a domain of eight digits and CUDA of four.
bool is_same_gpu(const Inventory& gpu, const exec::DeviceInfo& device) {
  if (!gpu.uuid.empty()) return lower(gpu.uuid) == lower(device.uuid);
  return !device.pci_bus_id.empty() && lower(gpu.bus_id).ends_with(lower(device.pci_bus_id));
}

}  // namespace

Service::Answerer backend_probe(const std::string& backend, const std::vector<Inventory>& gpus) {
  return [=](const Node& /*request*/) {
    const bool restricted = backend == "cuda" && std::getenv("CUDA_VISIBLE_DEVICES") != nullptr;
    if (backend == "cuda" && !restricted) show_cuda_only(gpus);
    const int count = exec::device_count(backend);
    Node visible = restricted ? Node::list() : Node();
    for (int i = 0; restricted && i < count; ++i)
      visible.push(lower(exec::open_backend(backend, i)->info().uuid));
    return Node::map({{"visible", visible}});
  };
}

std::vector<int> backend_indices(const std::string& backend, const std::vector<Inventory>& gpus) {
  if (backend == "cpu") return {0};
  show_cuda_only(gpus);
  ::unsetenv("NVIDIA_TF32_OVERRIDE");  // 0 would silently turn tf32 into fp32
  std::vector<exec::DeviceInfo> devices(exec::device_count(backend));
  for (std::size_t i = 0; i < devices.size(); ++i)
    devices[i] = exec::open_backend(backend, static_cast<int>(i))->info();
  std::vector<int> indices;
  for (const Inventory& gpu : gpus) {
    const auto found = std::find_if(devices.begin(), devices.end(),
                                    [&](const exec::DeviceInfo& device) { return is_same_gpu(gpu, device); });
    if (found == devices.end()) throw Unavailable(fmt::format("CUDA does not see GPU {}", gpu.index));
    indices.push_back(static_cast<int>(found - devices.begin()));
  }
  return indices;
}

std::int64_t usable_bytes(const LoadPlan& plan, exec::Backend& backend) {
  const std::int64_t free = backend.free_bytes() / 10 * 9;
  return plan.memory.value > 0 ? std::min(free, static_cast<std::int64_t>(plan.memory.value)) : free;
}

}  // namespace servefit::qualify
