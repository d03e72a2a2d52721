#pragma once

#include <string_view>

#include "workload/request.h"

namespace servefit {

/// Whether text is shaped like a date or a time of day rather than a number.
bool looks_like_timestamp(std::string_view text);

/// Time since 1970 of "2023-11-16 18:15:46.68", with an optional T, zone or AM and PM. The date may also be
/// 2023/11/16 or 16.11.2023, and 11/16/2023 or 16/11/2023 where only one reading is a date. Throws InputError
/// with the cause.
Nanos parse_timestamp(std::string_view text);

}  // namespace servefit
