#include "workload/timestamp.h"

#include <chrono>

#include "base/error.h"
#include "base/text.h"

namespace servefit {
namespace {

constexpr Nanos kSecond = 1'000'000'000;

bool is_digit(char c) { return c >= '0' && c <= '9'; }

class TimestampParser {
 public:
  explicit TimestampParser(std::string_view text) : text_(text), rest_(trim(text)) {}

  Nanos parse() {
    const Nanos midnight = date();
    if (!take("T") && !take(", ") && !take(" ")) fail("has no time of day");
    const Nanos time = midnight + time_of_day();
    const Nanos offset = zone();
    if (!rest_.empty()) fail();
    return time - offset;
  }

 private:
  [[noreturn]] void fail(const char* cause = "is not a date and time") const {
    throw InputError(quote(text_) + " " + cause + "; write it like 2023-11-16 18:15:46.680");
  }

  bool take(std::string_view word) {
    const bool found = rest_.starts_with(word);
    if (found) rest_.remove_prefix(word.size());
    return found;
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

  Nanos date() {
    int year = digits(4, 2200);
    const std::string_view mark = rest_.substr(0, 1);
    if (!take("-") && !take("/") && !take(".")) fail();
    int month = digits(2, 31);
    if (!take(mark)) fail();
    int day = digits(4, 2200);
    if (year <= 31) {
      std::swap(year, day);
      if (mark != "." && day <= 12 && month <= 12 && day != month) fail("could be day first or month first");
      if (mark != "." && month > 12) std::swap(day, month);
    }
    const auto found = std::chrono::year(year) / month / day;
    if (year < 1970 || day > 31 || !found.ok()) fail();
    return std::chrono::sys_days(found).time_since_epoch().count() * 86400 * kSecond;
  }

  Nanos time_of_day() {
    int hour = digits(2, 23);
    if (!take(":")) fail();
    const int minute = digits(2, 59);
    if (!take(":")) fail("has lost its seconds, as happens in a spreadsheet");
    Nanos time = (minute * 60 + digits(2, 60)) * kSecond;
    if (take(".") || take(",")) {
      for (Nanos place = kSecond / 10; !rest_.empty() && is_digit(rest_[0]); place /= 10) {
        time += place * digits(1, 9);
      }
    }
    take(" ");
    if (take("AM") || take("am")) hour %= 12;
    if (take("PM") || take("pm")) hour = hour % 12 + 12;
    return time + kSecond * 3600 * hour;
  }

  Nanos zone() {
    rest_ = trim(rest_);
    if (!take("Z") && !take("UTC")) take("GMT");
    const bool west = take("-");
    if (!west && !take("+")) return 0;
    int minutes = digits(2, 14) * 60;
    if (take(":") || !rest_.empty()) minutes += digits(2, 59);
    return kSecond * 60 * (west ? -minutes : minutes);
  }

  std::string_view text_;
  std::string_view rest_;
};

}  // namespace

bool looks_like_timestamp(std::string_view text) {
  return text.find(':') != std::string_view::npos || text.find('/') != std::string_view::npos ||
         (text.size() > 7 && text[4] == '-' && text[7] == '-');
}

Nanos parse_timestamp(std::string_view text) { return TimestampParser(text).parse(); }

}  // namespace servefit
