#pragma once

#include "api/command.h"
#include "device/device.h"

namespace servefit {

struct DevicesOptions {
  std::vector<std::string> names;  ///< catalogue names or device files; none stands for the whole catalogue
};

std::vector<Device> list_devices(const DevicesOptions& options);

Command devices_command();

}  // namespace servefit
