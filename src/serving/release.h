#pragma once

#include <optional>
#include <string_view>

#include "serving/engine.h"

namespace servefit {

/// When an engine's release came out, as a fractional year. Reads release numbers ("0.10.2", "v1.2.0rc6") and
/// dates inside nightly tags ("nightly-dev-20260317-1eea7448"); any other tag says nothing.
std::optional<double> release_year(Engine engine, std::string_view version);

/// A date that starts with the year, such as "2026-03-17" or "2026/3/17", as a fractional year.
std::optional<double> year_of(std::string_view date);

}  // namespace servefit
