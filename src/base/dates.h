// The one reader of dates and times of day.
#pragma once

#include <cstdint>
#include <string_view>

namespace servefit {

/// How to read 01/02/2024.
enum class DayOrder : std::uint8_t { unknown, day_first, month_first };
/// The order that this date proves, as 13/02/2024 does. The text need not be a date.
DayOrder day_order_shown(std::string_view text);

struct Date {
  int year = 0;
  int month = 0;
  int day = 0;
};

/// Reads 2023-11-16, 2023/11/16, 20231116, 16.11.2023, 11/16/2023, 16-Nov-23, "Thu, Nov 16, 2023" and a
/// spreadsheet's count of days, whatever follows. 2023-11 is the middle of the month. Throws InputError with
/// the cause.
Date parse_date(std::string_view text, DayOrder order);

/// Whether text is shaped like a date or a time of day rather than a number.
bool looks_like_timestamp(std::string_view text);
/// Nanoseconds since 1970 of a date and a time such as 18:15:46.68, with an optional T, zone or AM and PM.
/// Throws InputError with the cause.
std::int64_t parse_timestamp(std::string_view text, DayOrder order);

/// Whether a spreadsheet would show this number as a day of 2020 to 2039.
constexpr bool may_count_days(double number) { return number >= 43831 && number < 51136; }

}  // namespace servefit
