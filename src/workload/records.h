// The rows of a trace file, whether it is CSV or JSON.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/dates.h"
#include "base/table_labels.h"

namespace servefit {

/// Accessors throw InputError with the file, line and column.
class TraceRecords {
 public:
  virtual ~TraceRecords() = default;

  virtual const std::vector<std::string>& names() const = 0;
  /// By name_key.
  virtual std::optional<std::size_t> find(std::string_view name) const = 0;
  /// If the file says.
  virtual std::optional<Seconds> time_unit(std::size_t column) const {
    return time_unit_in_heading(names()[column]);
  }
  virtual DayOrder day_order(std::size_t /*column*/) const { return DayOrder::unknown; }

  virtual bool next() = 0;
  virtual bool empty(std::size_t column) const = 0;
  /// The value as written, unless the file marks it as a number.
  virtual std::string_view text(std::size_t column) const = 0;
  virtual double number(std::size_t column) const = 0;
  virtual std::int64_t integer(std::size_t column, std::int64_t least, std::int64_t most) const = 0;
  /// Appends a list of ids, each reduced to 64 bits.
  virtual void ids(std::size_t column, std::vector<std::uint64_t>& out) const = 0;
  [[noreturn]] virtual void fail(std::size_t column, std::string_view cause) const = 0;
};

/// `text` must outlive the result. `wanted` helps to find the header.
std::unique_ptr<TraceRecords> csv_records(std::string_view text, const std::string& name,
                                          std::span<const std::string_view> wanted);
std::unique_ptr<TraceRecords> json_records(std::string_view text, const std::string& name);

/// Moves past what may stand between JSON objects: blanks, commas, a list's brackets and comment lines.
std::string_view skip_json_filler(std::string_view text);

/// Appends the ids in text such as "[7, 8, 9]" or "7 8 9".
void append_ids(std::string_view text, std::vector<std::uint64_t>& out);

}  // namespace servefit
