#pragma once

#include "device/device.h"
#include "qualify/record.h"

namespace servefit::qualify {

/// The catalogue's entry for a card, by the name that its driver gives.
std::optional<Device> device_reported_as(std::string_view name);

/// A healthy card's measured rates (data/healthy.yaml), and the data sheet's peaks where there are none.
std::vector<Reference> references_of(const Device& device);

}  // namespace servefit::qualify
