#pragma once

#include <string_view>
#include <vector>

#include "device/device.h"

namespace servefit {

/// A catalogue name in any usual spelling ("H200", "h200-sxm"), or the path of a device file: ours or an
/// aiconfigurator system file. Throws InputError, with the nearest name.
Device find_device(std::string_view name_or_path);

/// Every built-in device, in listing order.
std::vector<Device> device_catalogue();

}  // namespace servefit
