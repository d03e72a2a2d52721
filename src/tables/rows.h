// Turns the columns of aiconfigurator's tables into shapes and times.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "tables/columns.h"
#include "tables/variant.h"

namespace servefit {

struct KernelRow {
  enum class State : std::uint8_t {
    measured,
    raised,    ///< it beat the roofline, and was raised to it
    replaced,  ///< it timed the host, so a better time stands in
    modelled,  ///< its part of a module's time is an estimate
  };
  Shape shape;
  Seconds time;
  std::uint8_t source = 0;  ///< which file, best first
  std::uint8_t rank = 0;    ///< of a series' rows, only those of the lowest rank count
  bool preferred = false;   ///< wins over earlier rows of the same shape and file
  State state = State::measured;
};

/// From this rank on, expert rows come from the kernels for wide expert parallelism.
inline constexpr int kWideExpertRank = 8;

/// The rows of one family, in file order.
struct DecodedRows {
  std::map<KernelVariant, std::vector<KernelRow>> by_variant;
  std::size_t rejected = 0;  ///< with a size or time that is missing or not positive
};

struct DecodeContext {
  const Device& device;
  KernelFamily family;
  std::string_view table;
  std::string_view distribution;  ///< of tokens over experts, to prefer
  std::uint8_t source = 0;
};

/// The tables that hold a family's rows, best first.
std::vector<std::string_view> tables_of(KernelFamily family);

/// Adds the rows of the context's family. Throws InputError if a column is missing.
void decode_rows(const DataColumns& columns, const DecodeContext& context, DecodedRows& out);

/// The formats that a table's name for them stands for, such as "fp8_block" or "w4a16_mxfp4".
std::optional<Precision> table_precision(std::string_view name);

}  // namespace servefit
