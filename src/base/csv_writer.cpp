#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/csv.h"

namespace servefit {

bool starts_formula(std::string_view cell) {
  const auto first = cell.find_first_not_of(' ');
  return first != std::string_view::npos &&
         std::string_view("=+-@\t\r\n").find(cell[first]) != std::string_view::npos;
}

void CsvWriter::start_cell() {
  if (std::exchange(in_row_, true)) out_ += ',';
}

CsvWriter& CsvWriter::text(std::string_view cell) {
  start_cell();
  const bool quoted = cell.find_first_of(",;\t\"\r\n") != std::string_view::npos;
  if (quoted) out_ += '"';
  if (starts_formula(cell)) out_ += '\'';
  for (const char c : cell) out_.append(c == '"' ? 2 : 1, c);
  if (quoted) out_ += '"';
  return *this;
}

CsvWriter& CsvWriter::number(std::optional<double> value) {
  start_cell();
  if (!value || !std::isfinite(*value)) return *this;
  std::array<char, 48> digits{};
  const double size = std::abs(*value);
  const auto format = size > 1e-9 && size < 1e16 ? std::chars_format::fixed : std::chars_format::general;
  out_.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), *value, format).ptr);
  return *this;
}

void CsvWriter::end_row() {
  out_ += '\n';
  in_row_ = false;
}

void CsvWriter::row(std::initializer_list<std::string_view> cells) {
  for (const std::string_view cell : cells) text(cell);
  end_row();
}

std::string CsvWriter::take() { return std::exchange(out_, {}); }

}  // namespace servefit
