#pragma once

#include <map>

#include "collect/trial.h"
#include "device/device.h"

namespace servefit {

/// The best rates that any measured shape reached. Tables raise a row that beats its device's peaks, so these
/// must bound every row.
class Peaks {
 public:
  /// Large shapes that come near the peaks of a CPU or GPU.
  static std::vector<Shape> probes(const exec::DeviceInfo& device);

  void add(const Shape& shape, const KernelTiming& measurement);
  /// Keeps the better of these and an earlier collection's.
  void add(const Device& earlier);

  /// The text of a device file. A 16-bit product must have been added.
  std::string device_file(const std::string& name, const exec::DeviceInfo& device) const;

 private:
  BytesPerSecond bandwidth_;
  std::map<Dtype, FlopsPerSecond> products_;
  BytesPerSecond link_;
  int linked_ = 1;
};

}  // namespace servefit
