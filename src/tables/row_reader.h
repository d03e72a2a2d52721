// Typed access to a table's columns, for the decoders of rows.h.
#pragma once

#include <fmt/core.h>

#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "tables/rows.h"

namespace servefit {

class RowReader {
 public:
  RowReader(const DataColumns& table, const DecodeContext& given, DecodedRows& out)
      : context(given), table_(table), out_(out) {}

  const DecodeContext& context;

  /// Calls body() for each row. The accessors below then read that row.
  template <class Body>
  void each(Body body) {
    for (row_ = 0; row_ < table_.rows; ++row_) {
      sound_ = true;
      body();
    }
    sound_ = true;
  }

  bool has(std::string_view name) const { return table_.find(name) != nullptr; }

  /// A column of positive sizes. A row with anything else there is rejected.
  auto size(std::string_view name) {
    return [this, &values = column(name, false).numbers] {
      const double value = values[row_];
      if (value >= 1 && value <= kMaxSize) return static_cast<int>(value);
      sound_ = false;
      return 1;
    };
  }

  auto number(std::string_view name) {
    return [this, &values = column(name, false).numbers] { return values[row_]; };
  }

  /// A count that may be absent, and is then `otherwise`.
  auto count_or(std::string_view name, int otherwise) {
    return [this, otherwise, found = has(name) ? &column(name, false) : nullptr] {
      const double value = found != nullptr ? found->numbers[row_] : -1;
      return value >= 0 && value <= kMaxSize ? static_cast<int>(value) : otherwise;
    };
  }

  /// convert(text in lower case), worked out once for each distinct text. An absent column reads as empty.
  template <class Convert>
  auto word(std::string_view name, Convert convert) {
    const DataColumn* found = table_.find(name);
    if (found != nullptr && !found->is_text) found = nullptr;
    std::vector<decltype(convert(std::string()))> meanings;
    for (const std::string& text : found != nullptr ? found->words : std::vector{std::string()}) {
      meanings.push_back(convert(lower(text)));
    }
    return [this, found, meanings] { return meanings[found != nullptr ? found->codes[row_] : 0]; };
  }

  auto mentions(std::string_view name, std::string_view part) {
    return word(name, [part](const std::string& text) { return text.find(part) != std::string::npos; });
  }

  /// Empty for a format that is not known.
  auto precision(std::string_view name) {
    column(name, true);
    return word(name, table_precision);
  }

  /// Whether the row's sizes and this time are usable. Counts the row as rejected if not.
  bool accept(Seconds time) {
    if (sound_ && time.value > 0 && time.value < kMaxSeconds) return true;
    ++out_.rejected;
    return false;
  }

  void add(const KernelVariant& variant, KernelRow row) {
    if (variant.family != context.family || !accept(row.time)) return;
    row.source = context.source;
    out_.by_variant[variant].push_back(row);
  }
  void add(const KernelRow& row) { add(variant_of(context.device, row.shape), row); }

 private:
  static constexpr double kMaxSize = 1 << 30;
  static constexpr double kMaxSeconds = 3600;

  const DataColumn& column(std::string_view name, bool text) const {
    const DataColumn* found = table_.find(name);
    if (found != nullptr && found->is_text == text) return *found;
    throw InputError(fmt::format("{}: no column of {} named \"{}\"; check that this is a {} table",
                                 table_.file, text ? "text" : "numbers", name, context.table));
  }

  const DataColumns& table_;
  DecodedRows& out_;
  std::size_t row_ = 0;
  bool sound_ = true;
};

void decode_attention_rows(RowReader& in);
void decode_scan_rows(RowReader& in);
void decode_transfer_rows(RowReader& in);

}  // namespace servefit
