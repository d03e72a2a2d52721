// JSON Lines, objects spread over several lines, or one list of objects.
#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json_text.h"
#include "base/text.h"
#include "workload/records.h"

namespace servefit {
namespace {

// The length of the object that `text` starts with; nothing if it is never closed.
std::optional<std::size_t> object_length(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string && c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == '{') ++depth;
    if (c == '}' && --depth == 0) return i + 1;
  }
  return {};
}

class JsonRecords final : public TraceRecords {
 public:
  JsonRecords(std::string_view text, std::string name) : text_(text), name_(std::move(name)) {
    if (parser_.allocate(1 << 12, kMaxDocumentDepth) != simdjson::SUCCESS) throw std::bad_alloc();
    // A key may be absent from some rows, so the columns are those of the first thousand.
    for (int row = 0; row < 1000 && next_object(); ++row) {
      for (const auto field : object_) {
        if (names_.size() >= kMaxKeys || std::ranges::find(names_, field.key) != names_.end()) continue;
        names_.emplace_back(field.key);
      }
    }
    end_ = 0;
  }

  const std::vector<std::string>& names() const override { return names_; }

  std::optional<std::size_t> find(std::string_view name) const override {
    const std::string key = name_key(name);
    auto found = std::ranges::find(names_, name);
    if (found == names_.end() && !key.empty()) found = std::ranges::find(names_, key, name_key);
    if (found == names_.end()) return {};
    return found - names_.begin();
  }

  bool next() override { return next_object(); }

  bool empty(std::size_t column) const override {
    simdjson::dom::element element;
    return object_[names_[column]].get(element) != simdjson::SUCCESS || element.is_null();
  }

  std::string_view text(std::size_t column) const override {
    std::string_view written;
    return value(column).get(written) == simdjson::SUCCESS ? written : std::string_view();
  }

  double number(std::size_t column) const override {
    double plain = 0;
    if (value(column).get(plain) == simdjson::SUCCESS) return plain;
    const auto written = to_number(text(column));
    if (!written) fail(column, shown(column) + " is not a number");
    return *written;
  }

  std::int64_t integer(std::size_t column, std::int64_t least, std::int64_t most) const override {
    const double found = number(column);
    const auto low = static_cast<double>(least);
    const auto high = static_cast<double>(most);
    if (found != std::floor(found) || found < low || found > high) {
      fail(column, fmt::format("{} is not a whole number from {} to {}", shown(column), format_count(low),
                               format_count(high)));
    }
    return static_cast<std::int64_t>(found);
  }

  void ids(std::size_t column, std::vector<std::uint64_t>& out) const override {
    if (empty(column)) return;
    if (value(column).is_string()) return append_ids(text(column), out);
    simdjson::dom::array list;
    if (value(column).get(list) != simdjson::SUCCESS) fail(column, shown(column) + " is not a list of ids");
    for (const simdjson::dom::element item : list) {
      std::uint64_t id = 0;
      if (item.get(id) != simdjson::SUCCESS) id = std::hash<std::string>{}(simdjson::minify(item));
      out.push_back(id);
    }
  }

  [[noreturn]] void fail(std::size_t column, std::string_view cause) const override {
    fail_here(fmt::format("{}: {}", quote(names_[column]), cause));
  }

 private:
  static constexpr std::size_t kMaxKeys = 256;

  bool next_object() {
    const std::string_view rest = skip_json_filler(text_.substr(end_));
    if (rest.empty()) return false;
    start_ = text_.size() - rest.size();
    if (!rest.starts_with('{')) {
      fail_here(quote(rest.substr(0, rest.find('\n'))) + " is not a request; give one JSON object a line");
    }
    const auto length = object_length(rest);
    if (!length) fail_here("the JSON is truncated: this object never ends; download or save it again");
    end_ = start_ + *length;
    const bool needs_padding = rest.size() - *length < simdjson::SIMDJSON_PADDING;
    if (parser_.parse(rest.data(), *length, needs_padding).get(object_) == simdjson::SUCCESS) return true;
    // What Python and editors write beyond strict JSON, such as NaN, takes the slow and lenient way.
    std::string strict;
    try {
      strict = to_json_text(parse_json(rest.substr(0, *length), "object"), 0);
    } catch (const InputError& error) {
      const std::string_view message = error.what();
      fail_here(message.substr(message.find(": ") + 2));
    }
    if (parser_.parse(strict).get(object_) != simdjson::SUCCESS) fail_here("not valid JSON; check this line");
    return true;
  }

  simdjson::dom::element value(std::size_t column) const {
    simdjson::dom::element element;
    if (object_[names_[column]].get(element) != simdjson::SUCCESS) {
      fail(column, "it is missing; add it or remove the line");
    }
    return element;
  }

  std::string shown(std::size_t column) const {
    return quote(value(column).is_string() ? std::string(text(column)) : simdjson::minify(value(column)));
  }

  [[noreturn]] void fail_here(std::string_view cause) const {
    const auto line = 1 + std::ranges::count(text_.substr(0, start_), '\n');
    throw InputError(fmt::format("{}:{}: {}", name_, line, cause));
  }

  std::string_view text_;
  std::string name_;
  std::size_t start_ = 0;
  std::size_t end_ = 0;
  simdjson::dom::parser parser_;
  simdjson::dom::object object_;
  std::vector<std::string> names_;
};

}  // namespace

std::string_view skip_json_filler(std::string_view text) {
  for (;;) {
    text = past_json_blanks(text);
    if (text.starts_with(',') || text.starts_with('[') || text.starts_with(']')) {
      text.remove_prefix(1);
    } else if (text.starts_with('#') || text.starts_with("```")) {
      text.remove_prefix(std::min(text.size(), text.find_first_of("\r\n")));
    } else {
      return text;
    }
  }
}

std::unique_ptr<TraceRecords> json_records(std::string_view text, const std::string& name) {
  return std::make_unique<JsonRecords>(text, name);
}

}  // namespace servefit
