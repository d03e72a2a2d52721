#pragma once

#include <optional>
#include <string_view>

#include "base/dates.h"
#include "serving/engine.h"

namespace servefit {

/// When an engine's release came out, as a fractional year. Reads release numbers ("0.10.2", "v1.2.0rc6") and
/// dates inside nightly tags ("nightly-dev-20260317-1eea7448"); any other tag says nothing.
std::optional<double> release_year(Engine engine, std::string_view version);

/// As a fractional year; nothing outside 2020 to 2100.
std::optional<double> year_of(const Date& date);

}  // namespace servefit
