#pragma once

#include <string>

#include "base/node.h"
#include "device/device.h"

namespace servefit {

/// Reads a device file (docs/devices.md) or an aiconfigurator system file, told apart by content.
/// `name` is used if the document gives none. Throws InputError.
Device parse_device(const Node& document, std::string name);

}  // namespace servefit
