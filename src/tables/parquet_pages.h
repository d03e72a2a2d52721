// The pages of one column chunk of a Parquet file.
#pragma once

#include "tables/columns.h"
#include "tables/thrift.h"

namespace servefit {

/// A sound file that needs something the reader lacks, or that passes a limit.
struct UnsupportedParquet : InputError {
  using InputError::InputError;
};

enum class ParquetType : std::uint8_t { boolean, int32, int64, int96, float32, float64, text };

struct ParquetChunk {
  ParquetType type = ParquetType::int64;
  bool optional = false;
  std::uint64_t codec = 0;
  std::uint64_t values = 0;
  std::string_view pages;
};

/// Appends the chunk's values. `budget` is the bytes that the file's pages may still expand to.
void read_parquet_chunk(const ParquetChunk& chunk, DataColumn& column, std::uint64_t& budget);

}  // namespace servefit
