#include "base/dates.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "base/error.h"
#include "base/intake.h"
#include "base/text.h"

namespace servefit {
namespace {

constexpr std::int64_t kSecond = 1'000'000'000;
constexpr auto kMonthNames =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                     "september", "october", "november", "december"});
constexpr auto kDayNames = std::to_array<std::string_view>(
    {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
bool is_date_mark(char c) { return c == '-' || c == '/' || c == '.' || c == ' ' || c == ','; }

class DateParser {
 public:
  DateParser(std::string_view text, DayOrder order, const char* example)
      : text_(text), rest_(text), order_(order), example_(example) {
    if (!is_ascii(text)) rest_ = plain_ = plain_characters(text);
    rest_ = trim(rest_);
  }

  Date date() {
    take_name(kDayNames);
    const Field first = field();
    Date date;
    if (first.length == 8) {
      date = {first.value / 10000, first.value / 100 % 100, first.value % 100};
    } else if (first.length == 5 && may_count_days(first.value)) {
      const std::chrono::year_month_day day(std::chrono::sys_days(std::chrono::days(first.value - 25569)));
      date = {static_cast<int>(day.year()), static_cast<int>(static_cast<unsigned>(day.month())),
              static_cast<int>(static_cast<unsigned>(day.day()))};
    } else {
      const bool dotted = rest_.starts_with('.');
      const Field second = field();
      const bool month_only = (first.length == 4 || second.length == 4) &&
                              (rest_.size() < 2 || !is_date_mark(rest_[0]) || rest_.starts_with(" (")) &&
                              !rest_.starts_with("月");
      if (!month_only) {
        date = arranged(first, second, field(), dotted);
      } else {
        date = first.length == 4 ? Date{first.value, second.value, 15} : Date{second.value, first.value, 15};
      }
    }
    if (date.year < 1970 || date.year > 2200 || date.month > 12 || date.day > 31 || !day_of(date).ok())
      fail();
    return date;
  }

  std::int64_t timestamp() {
    if (rest_.find(':') < 3 && std::ranges::count(rest_, ':') == 1)
      fail("has lost its date and hour, as happens in a spreadsheet");
    const std::chrono::sys_days day = day_of(date());
    take("日");
    if (!take("T") && !take(",") && !take(":") && !take(" ")) fail("has no time of day");
    rest_ = trim(rest_);
    const std::int64_t time = day.time_since_epoch().count() * 86400 * kSecond + time_of_day();
    const std::int64_t offset = zone();
    if (!rest_.empty()) fail();
    return time - offset;
  }

 private:
  struct Field {
    int value = 0;
    std::size_t length = 0;  ///< in digits; 0 for a month's name
  };

  static std::chrono::year_month_day day_of(const Date& date) {
    return std::chrono::year(date.year) / date.month / date.day;
  }

  [[noreturn]] void fail(const char* cause = "is not a date") const {
    throw InputError(quote(text_) + " " + cause + "; write it like " + example_);
  }

  bool take(std::string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
  }

  // The place, from 1, of the name that comes next, whole or shortened; otherwise 0.
  int take_name(std::span<const std::string_view> names) {
    const auto length = std::ranges::find_if_not(rest_, is_letter) - rest_.begin();
    if (length < 3) return 0;
    const std::string word = lower(rest_.substr(0, length));
    const auto found =
        std::ranges::find_if(names, [&](std::string_view name) { return name.starts_with(word); });
    if (found == names.end()) return 0;
    rest_.remove_prefix(length);
    return static_cast<int>(found - names.begin()) + 1;
  }

  int digits(std::size_t longest, int most) {
    int value = 0;
    std::size_t length = 0;
    for (; length < std::min(longest, rest_.size()) && is_digit(rest_[length]); ++length) {
      value = value * 10 + (rest_[length] - '0');
    }
    if (length == 0 || value > most) fail();
    rest_.remove_prefix(length);
    return value;
  }

  Field field() {
    if (!rest_.empty() && !is_date_mark(rest_[0]) && !is_digit(rest_[0])) {
      for (const std::string_view mark : {"年", "月", "st", "nd", "rd", "th"}) take(mark);
    }
    while (!rest_.empty() && is_date_mark(rest_[0])) rest_.remove_prefix(1);
    if (const int month = take_name(kMonthNames)) return {month, 0};
    const std::size_t before = rest_.size();
    const int value = digits(8, 99'999'999);
    return {value, before - rest_.size()};
  }

  Date arranged(Field first, Field second, Field last, bool dotted) const {
    if (last.length == 0 || (rest_.starts_with(':') && last.length != 4)) fail();
    if (first.length == 4) return {first.value, second.value, last.value};
    bool month_first = first.length == 0;
    if (first.length > 0 && second.length > 0 && !dotted) {
      const bool open = first.value <= 12 && second.value <= 12;
      if (open && order_ == DayOrder::unknown && first.value != second.value)
        fail("could be day first or month first");
      month_first = second.value > 12 || (open && order_ == DayOrder::month_first);
    }
    if (first.length > 0 && second.length > 0 && last.length < 4 && first.value >= 20)
      fail("could be day first or year first");
    if (month_first) std::swap(first, second);
    return {last.value + (last.length == 2 ? 2000 : 0), second.value, first.value};
  }

  std::int64_t time_of_day() {
    int hour = digits(2, 23);
    const bool marked = take(":");
    const int minute = digits(2, 59);
    if (marked && !take(":")) fail("has lost its seconds, as happens in a spreadsheet");
    std::int64_t time = (minute * 60 + digits(2, 60)) * kSecond;
    if (take(".") || take(",")) {
      for (std::int64_t place = kSecond / 10; !rest_.empty() && is_digit(rest_[0]); place /= 10) {
        time += place * digits(1, 9);
      }
    }
    take(" ");
    if (take("AM") || take("am")) hour %= 12;
    if (take("PM") || take("pm")) hour = hour % 12 + 12;
    return time + kSecond * 3600 * hour;
  }

  std::int64_t zone() {
    rest_ = trim(rest_);
    if (!take("Z") && !take("UTC")) take("GMT");
    const bool west = take("-");
    if (!west && !take("+")) return 0;
    int minutes = digits(2, 14) * 60;
    if (take(":") || !rest_.empty()) minutes += digits(2, 59);
    return kSecond * 60 * (west ? -minutes : minutes);
  }

  std::string_view text_;
  std::string plain_;
  std::string_view rest_;
  DayOrder order_;
  const char* example_;
};

}  // namespace

DayOrder day_order_shown(std::string_view text) {
  const std::size_t mark = text.substr(0, 3).find_first_of("/-");
  if (mark == std::string_view::npos) return DayOrder::unknown;
  const std::string_view rest = text.substr(mark + 1);
  const auto first = to_number(text.substr(0, mark));
  const auto second = to_number(rest.substr(0, rest.find(text[mark])));
  if (!first || !second || (*first > 12) == (*second > 12)) return DayOrder::unknown;
  return *first > 12 ? DayOrder::day_first : DayOrder::month_first;
}

Date parse_date(std::string_view text, DayOrder order) {
  return DateParser(text, order, "2026-03-17").date();
}

bool looks_like_timestamp(std::string_view text) {
  return text.find(':') != std::string_view::npos || text.find('/') != std::string_view::npos ||
         (text.size() > 7 && text[4] == '-' && text[7] == '-') || (text.size() > 8 && text[8] == 'T');
}

std::int64_t parse_timestamp(std::string_view text, DayOrder order) {
  return DateParser(text, order, "2023-11-16 18:15:46.680").timestamp();
}

}  // namespace servefit
