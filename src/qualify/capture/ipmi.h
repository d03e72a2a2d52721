// The outputs of ipmitool, for captures and for a run's own readings.
#pragma once

#include "qualify/verdict.h"

namespace servefit::qualify {

struct FanReading {
  Reading mean_rpm;
  Reading mean_duty_pct;
};

/// Of `ipmitool sdr` in any of its forms.
FanReading parse_fans(std::string_view text);

/// Of `ipmitool dcmi power reading`. 0 W, and a BMC whose readings are switched off, are no reading.
Reading parse_server_power(std::string_view text);

}  // namespace servefit::qualify
