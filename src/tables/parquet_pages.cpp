// Field numbers and layouts follow parquet.thrift and Encodings.md of the Apache Parquet format.
#include "tables/parquet_pages.h"

#include <fmt/core.h>
#include <snappy-c.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <span>

namespace servefit {
namespace {

constexpr std::uint64_t kDataPage = 0, kDictionaryPage = 2, kDataPageV2 = 3;
constexpr std::uint64_t kPlain = 0, kPlainDictionary = 2, kRunLength = 3, kRunLengthDictionary = 8;
constexpr std::uint64_t kUncompressed = 0, kSnappy = 1, kZstd = 6;
constexpr std::uint64_t kMaxPageBytes = 64U << 20U;

[[noreturn]] void refuse(std::string_view what, std::uint64_t number, std::span<const char* const> names) {
  throw UnsupportedParquet(fmt::format("the {} {} is not supported", what,
                                       number < names.size() ? names[number] : std::to_string(number)));
}

[[noreturn]] void refuse_encoding(std::uint64_t encoding) {
  refuse("encoding", encoding,
         std::array{"PLAIN", "GROUP_VAR_INT", "PLAIN_DICTIONARY", "RLE", "BIT_PACKED", "DELTA_BINARY_PACKED",
                    "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY", "RLE_DICTIONARY", "BYTE_STREAM_SPLIT"});
}

struct PageHeader {
  std::uint64_t type = 0;
  std::uint64_t expanded = 0;
  std::uint64_t stored = 0;
  std::uint64_t values = 0;
  std::uint64_t encoding = kPlain;
  std::uint64_t level_encoding = kRunLength;
  std::uint64_t level_bytes = 0;  // version 2 only, which leaves the levels uncompressed
  bool compressed = true;
};

PageHeader read_page_header(ByteCursor& in) {
  PageHeader page;
  const auto version1 = [&](std::uint64_t id, ThriftValue& value) {
    if (id == 1) page.values = value.natural();
    if (id == 2) page.encoding = value.natural();
    if (id == 3 && page.type == kDataPage) page.level_encoding = value.natural();
  };
  const auto version2 = [&](std::uint64_t id, ThriftValue& value) {
    if (id == 1) page.values = value.natural();
    if (id == 4) page.encoding = value.natural();
    if (id == 5) page.level_bytes = value.natural();
    if (id == 7) page.compressed = value.boolean();
  };
  ThriftValue(in).fields([&](std::uint64_t id, ThriftValue& value) {
    if (id == 1) page.type = value.natural();
    if (id == 2) page.expanded = value.natural();
    if (id == 3) page.stored = value.natural();
    if (id == 5 || id == 7) value.fields(version1);
    if (id == 8) value.fields(version2);
  });
  return page;
}

void unpack_bits(std::string_view bytes, unsigned width, std::size_t count, std::vector<std::uint32_t>& out) {
  const std::uint64_t mask = (std::uint64_t{1} << width) - 1;
  std::uint64_t held = 0;
  unsigned bits = 0;
  for (std::size_t at = 0; count > 0; --count) {
    for (; bits < width; bits += 8) held |= std::uint64_t{static_cast<std::uint8_t>(bytes[at++])} << bits;
    out.push_back(static_cast<std::uint32_t>(held & mask));
    held >>= width;
    bits -= width;
  }
}

/// Runs of one repeated value, mixed with bit-packed groups of eight.
std::vector<std::uint32_t> read_runs(ByteCursor in, unsigned width, std::size_t count) {
  if (width > 32) throw CorruptData("a bit width is over 32");
  std::vector<std::uint32_t> out;
  out.reserve(count);
  while (out.size() < count) {
    const std::uint64_t header = in.varint();
    const std::size_t left = count - out.size();
    const std::size_t length = std::min<std::uint64_t>(header >> 1U, left);
    if ((header & 1U) != 0) {
      const std::size_t values = std::min(length * 8, left);
      unpack_bits(in.take((values * width + 7) / 8), width, values, out);
    } else {
      std::uint32_t value = 0;
      for (unsigned bit = 0; bit < width; bit += 8) value |= std::uint32_t{in.fixed<std::uint8_t>()} << bit;
      out.insert(out.end(), length, value);
    }
  }
  return out;
}

/// Text passes through here as its code, which a double holds exactly.
class ChunkReader {
 public:
  ChunkReader(const ParquetChunk& chunk, DataColumn& column, std::uint64_t& budget)
      : chunk_(chunk), column_(column), budget_(budget) {}

  void read() {
    ByteCursor in(chunk_.pages);
    for (std::uint64_t left = chunk_.values; left > 0;) {
      const PageHeader page = read_page_header(in);
      const ByteCursor body(in.take(page.stored));
      if (page.values > left && page.type != kDictionaryPage) throw CorruptData("a page has too many values");
      if (page.type == kDictionaryPage) {
        if (page.values > kMaxTableRows) throw CorruptData("a dictionary has too many values");
        dictionary_ = plain(ByteCursor(expand(body.rest(), page.expanded)), page.values);
      } else if (page.type == kDataPage || page.type == kDataPageV2) {
        read_data(page, body);
        left -= page.values;
      }
    }
  }

 private:
  std::string_view expand(std::string_view stored, std::uint64_t size) {
    if (chunk_.codec == kUncompressed) return stored;
    if (size > kMaxPageBytes) throw UnsupportedParquet("a page is larger than the limit of 64 MiB");
    if (size > budget_) throw UnsupportedParquet("the pages expand past the limit of 256 MiB");
    budget_ -= size;
    buffer_.resize(size);
    std::size_t written = size;
    if (chunk_.codec == kZstd) {
      written = ZSTD_decompress(buffer_.data(), size, stored.data(), stored.size());
    } else if (chunk_.codec != kSnappy) {
      refuse("compression", chunk_.codec,
             std::array{"UNCOMPRESSED", "SNAPPY", "GZIP", "LZO", "BROTLI", "LZ4", "ZSTD", "LZ4_RAW"});
    } else if (snappy_uncompress(stored.data(), stored.size(), buffer_.data(), &written) != SNAPPY_OK) {
      written = size + 1;
    }
    if (written != size) throw CorruptData("a page does not decompress");
    return buffer_;
  }

  void read_data(const PageHeader& page, ByteCursor in) {
    std::string_view levels = in.take(page.level_bytes);
    if (page.level_bytes > page.expanded) throw CorruptData("a page is smaller than its levels");
    if (page.compressed) in = ByteCursor(expand(in.rest(), page.expanded - page.level_bytes));
    if (!chunk_.optional) return append(decode(page.encoding, in, page.values));
    if (page.level_encoding != kRunLength) refuse_encoding(page.level_encoding);
    if (page.type == kDataPage) levels = in.take(in.fixed<std::uint32_t>());
    const std::vector<std::uint32_t> present = read_runs(ByteCursor(levels), 1, page.values);
    auto count = static_cast<std::size_t>(std::count(present.begin(), present.end(), 1U));
    std::vector<double> values = decode(page.encoding, in, count);
    values.resize(page.values);
    const double null = column_.is_text ? 0 : std::numeric_limits<double>::quiet_NaN();
    for (std::size_t row = page.values; row > count; --row) {
      values[row - 1] = present[row - 1] == 1 ? values[--count] : null;
    }
    append(values);
  }

  std::vector<double> decode(std::uint64_t encoding, ByteCursor in, std::size_t count) {
    if (count == 0) return {};
    if (encoding == kPlain) return plain(in, count);
    if (encoding == kRunLength && chunk_.type == ParquetType::boolean) {
      const auto bits = read_runs(ByteCursor(in.take(in.fixed<std::uint32_t>())), 1, count);
      return {bits.begin(), bits.end()};
    }
    if (encoding != kPlainDictionary && encoding != kRunLengthDictionary) refuse_encoding(encoding);
    const unsigned width = in.fixed<std::uint8_t>();
    std::vector<double> values;
    values.reserve(count);
    for (const std::uint32_t index : read_runs(in, width, count)) {
      if (index >= dictionary_.size()) throw CorruptData("a value is not in its dictionary");
      values.push_back(dictionary_[index]);
    }
    return values;
  }

  std::vector<double> plain(ByteCursor in, std::size_t count) {
    if (chunk_.type == ParquetType::boolean) {
      std::vector<std::uint32_t> bits;
      unpack_bits(in.take((count + 7) / 8), 1, count, bits);
      return {bits.begin(), bits.end()};
    }
    std::vector<double> values;
    while (values.size() < count) values.push_back(plain_value(in));
    return values;
  }

  double plain_value(ByteCursor& in) {
    switch (chunk_.type) {
      case ParquetType::int32: return in.fixed<std::int32_t>();
      case ParquetType::int64: return static_cast<double>(in.fixed<std::int64_t>());
      case ParquetType::float32: return in.fixed<float>();
      case ParquetType::float64: return in.fixed<double>();
      default: return column_.code_of(in.take(in.fixed<std::uint32_t>()));
    }
  }

  void append(const std::vector<double>& values) {
    if (column_.is_text) {
      column_.codes.insert(column_.codes.end(), values.begin(), values.end());
    } else {
      column_.numbers.insert(column_.numbers.end(), values.begin(), values.end());
    }
  }

  const ParquetChunk& chunk_;
  DataColumn& column_;
  std::uint64_t& budget_;
  std::vector<double> dictionary_;
  std::string buffer_;
};

}  // namespace

void read_parquet_chunk(const ParquetChunk& chunk, DataColumn& column, std::uint64_t& budget) {
  ChunkReader(chunk, column, budget).read();
}

}  // namespace servefit
