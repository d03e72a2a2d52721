#pragma once

#include "gate/result.h"

namespace servefit::gate {

/// Sets the host and processor. If the run has a device, adds the GPUs that nvidia-smi reports. Addresses and
/// serial numbers are looked up only with `identify`.
void describe_machine(RunFacts& run, bool identify);

}  // namespace servefit::gate
