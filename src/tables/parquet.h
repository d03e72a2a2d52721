#pragma once

#include <functional>

#include "base/units.h"
#include "tables/columns.h"

namespace servefit {

inline constexpr Bytes kMaxTableFileSize = mebibytes(256);

/// Reads a flat Parquet file: boolean, integer, floating-point and text columns; plain, dictionary and
/// run-length encodings; no compression, Snappy or zstd. Anything else is an InputError that names it.
/// `name` stands for the file in messages. Only the columns that `wanted` accepts are decoded.
DataColumns parse_parquet(std::string_view bytes, const std::string& name,
                          const std::function<bool(std::string_view column)>& wanted = {});

}  // namespace servefit
