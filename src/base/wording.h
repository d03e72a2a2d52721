// Small pieces of messages and reports.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace servefit {

/// Empty parts keep their place.
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// The separator goes in only if there is text on both sides of it.
void add_part(std::string& text, std::string_view separator, std::string_view part);

/// "1 GPU", "1,024 GPUs", "2 passes".
std::string counted(double count, std::string_view noun);
std::string counted(std::integral auto count, std::string_view noun) {
  return counted(static_cast<double>(count), noun);
}

/// "12.5%" for 0.125.
std::string format_percent(double share);

/// The present time in UTC, as strftime formats it.
std::string utc_now(const char* format = "%FT%TZ");

}  // namespace servefit
