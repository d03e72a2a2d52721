// A Parquet file is "PAR1", the column chunks, a Thrift footer that locates them, the footer's length,
// "PAR1".
#include "tables/parquet.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "tables/parquet_pages.h"

namespace servefit {
namespace {

constexpr std::string_view kParquetMagic = "PAR1";
constexpr std::size_t kMaxParquetColumns = 1024;

struct SchemaField {
  std::string_view name;
  std::uint64_t type = 0;
  std::uint64_t repetition = 0;  // required, optional, repeated
  std::uint64_t children = 0;
};

SchemaField read_schema_field(ThriftValue& element) {
  SchemaField field;
  element.fields([&](std::uint64_t id, ThriftValue& value) {
    if (id == 1) field.type = value.natural();
    if (id == 3) field.repetition = value.natural();
    if (id == 4) field.name = value.text();
    if (id == 5) field.children = value.natural();
  });
  return field;
}

class ParquetReader {
 public:
  ParquetReader(std::string_view data, const std::function<bool(std::string_view)>& wanted)
      : data_(data), wanted_(wanted) {}

  DataColumns read(ByteCursor footer) {
    ThriftValue(footer).fields([&](std::uint64_t id, ThriftValue& value) {
      if (id == 2) value.items([&](ThriftValue& element) { add_field(read_schema_field(element)); });
      if (id == 3) set_rows(value.natural());
      if (id == 4) value.items([&](ThriftValue& group) { read_group(group); });
    });
    if (!has_root_) throw CorruptData("the footer has no schema");
    for (const DataColumn& column : table_.columns) {
      if (column.numbers.size() + column.codes.size() != table_.rows) {
        throw CorruptData("column " + quote(column.name) + " lacks rows");
      }
    }
    return std::move(table_);
  }

 private:
  struct Leaf {
    SchemaField field;
    std::optional<std::size_t> column;
  };

  void add_field(const SchemaField& field) {
    if (!std::exchange(has_root_, true)) return;
    if (table_.rows > 0) throw CorruptData("the schema comes after the rows");
    if (field.children > 0 || field.repetition > 1) {
      throw UnsupportedParquet("the nested column " + quote(field.name) + " is not supported");
    }
    if (leaves_.size() == kMaxParquetColumns)
      throw UnsupportedParquet("more than the limit of 1,024 columns");
    leaves_.push_back({field, {}});
    if (wanted_ && !wanted_(field.name)) return;
    const auto type = static_cast<ParquetType>(std::min<std::uint64_t>(field.type, UINT8_MAX));
    if (type > ParquetType::text || type == ParquetType::int96) {
      throw UnsupportedParquet(fmt::format("the type {} of column {} is not supported",
                                           type == ParquetType::int96 ? "INT96" : "FIXED_LEN_BYTE_ARRAY",
                                           quote(field.name)));
    }
    leaves_.back().column = table_.columns.size();
    table_.columns.push_back({.name = std::string(field.name), .is_text = type == ParquetType::text});
  }

  void set_rows(std::uint64_t rows) {
    if (rows > kMaxTableRows || rows * table_.columns.size() > kMaxTableCells) {
      throw UnsupportedParquet(format_count(static_cast<double>(rows)) +
                               " rows pass the limit of 2,000,000 rows or 32,000,000 values");
    }
    table_.rows = rows;
  }

  void read_group(ThriftValue& group) {
    std::size_t index = 0;
    group.fields([&](std::uint64_t id, ThriftValue& chunks) {
      if (id != 1) return;
      chunks.items([&](ThriftValue& chunk) {
        if (index == leaves_.size()) throw CorruptData("a row group has more columns than the schema");
        const Leaf& leaf = leaves_[index++];
        chunk.fields([&](std::uint64_t field, ThriftValue& metadata) {
          if (field == 3 && leaf.column) read_chunk(metadata, leaf.field, table_.columns[*leaf.column]);
        });
      });
    });
  }

  void read_chunk(ThriftValue& metadata, const SchemaField& field, DataColumn& column) {
    ParquetChunk chunk{.type = static_cast<ParquetType>(field.type), .optional = field.repetition == 1};
    std::uint64_t data_at = 0;
    std::uint64_t dictionary_at = 0;
    std::uint64_t size = 0;
    metadata.fields([&](std::uint64_t id, ThriftValue& value) {
      if (id == 4) chunk.codec = value.natural();
      if (id == 5) chunk.values = value.natural();
      if (id == 7) size = value.natural();
      if (id == 9) data_at = value.natural();
      if (id == 11) dictionary_at = value.natural();
    });
    if (chunk.values + column.numbers.size() + column.codes.size() > table_.rows) {
      throw CorruptData("column " + quote(column.name) + " has more values than the file has rows");
    }
    stored_ += size;
    if (stored_ > data_.size()) throw CorruptData("the columns are larger than the file");
    ByteCursor in(data_);
    in.take(dictionary_at > 0 ? dictionary_at : data_at);
    chunk.pages = in.take(size);
    read_parquet_chunk(chunk, column, budget_);
  }

  std::string_view data_;
  const std::function<bool(std::string_view)>& wanted_;
  bool has_root_ = false;
  std::vector<Leaf> leaves_;
  DataColumns table_;
  std::uint64_t stored_ = 0;
  std::uint64_t budget_ = static_cast<std::uint64_t>(kMaxTableFileSize.value);
};

}  // namespace

DataColumns parse_parquet(std::string_view bytes, const std::string& name,
                          const std::function<bool(std::string_view)>& wanted) {
  try {
    if (!bytes.starts_with(kParquetMagic)) throw CorruptData("it does not start as a Parquet file");
    if (bytes.size() < 12 || !bytes.ends_with(kParquetMagic)) throw CorruptData("the file is cut short");
    const std::size_t length = ByteCursor(bytes.substr(bytes.size() - 8)).fixed<std::uint32_t>();
    if (length > bytes.size() - 12) throw CorruptData("the footer is longer than the file");
    const std::size_t footer = bytes.size() - 8 - length;
    DataColumns table =
        ParquetReader(bytes.substr(0, footer), wanted).read(ByteCursor(bytes.substr(footer, length)));
    table.file = name;
    return table;
  } catch (const CorruptData& error) {
    throw InputError(fmt::format("{}: damaged table: {}; copy or fetch it again", name, error.what()));
  } catch (const UnsupportedParquet& error) {
    throw InputError(fmt::format("{}: {}; save a smaller flat table with pyarrow's defaults, or as CSV", name,
                                 error.what()));
  }
}

}  // namespace servefit
