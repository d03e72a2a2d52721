#include <functional>

#include "base/csv.h"
#include "workload/records.h"

namespace servefit {
namespace {

class CsvRecords final : public TraceRecords {
 public:
  CsvRecords(std::string_view text, const std::string& name, std::span<const std::string_view> wanted)
      : csv_(text, name, wanted) {}

  const std::vector<std::string>& names() const override { return csv_.header(); }
  std::optional<std::size_t> find(std::string_view name) const override { return csv_.find(name); }
  std::optional<Seconds> time_unit(std::size_t column) const override { return csv_.time_unit(column); }
  DayOrder day_order(std::size_t column) const override { return csv_.day_order(column); }
  bool next() override { return csv_.next(); }
  bool empty(std::size_t column) const override { return text(column).empty(); }
  std::string_view text(std::size_t column) const override { return csv_.text(column); }
  double number(std::size_t column) const override { return csv_.number(column); }
  std::int64_t integer(std::size_t column, std::int64_t least, std::int64_t most) const override {
    return csv_.integer(column, least, most);
  }
  void ids(std::size_t column, std::vector<std::uint64_t>& out) const override {
    append_ids(text(column), out);
  }
  [[noreturn]] void fail(std::size_t column, std::string_view cause) const override {
    csv_.fail(column, cause);
  }

 private:
  CsvReader csv_;
};

}  // namespace

void append_ids(std::string_view text, std::vector<std::uint64_t>& out) {
  while (!text.empty()) {
    const std::string_view id = text.substr(0, text.find_first_of("[],; |"));
    if (!id.empty()) out.push_back(std::hash<std::string_view>{}(id));
    text.remove_prefix(std::min(text.size(), id.size() + 1));
  }
}

std::unique_ptr<TraceRecords> csv_records(std::string_view text, const std::string& name,
                                          std::span<const std::string_view> wanted) {
  return std::make_unique<CsvRecords>(text, name, wanted);
}

}  // namespace servefit
