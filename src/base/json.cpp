// JSON is scanned here, in one pass, since no library both streams it and tells each value's line. Escapes in
// strings are left to nlohmann.
#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/document.h"
#include "base/intake.h"
#include "base/json_text.h"
#include "base/node_builder.h"

namespace servefit {
namespace {

void skip_json_blanks(std::string_view& rest, int& line) {
  while (!rest.empty()) {
    std::size_t size = 1;
    const char c = rest[0];
    if (c == '\n' || c == '\r') {
      line += rest.starts_with("\r\n") ? 0 : 1;
    } else if (c == '/' && rest.starts_with("//")) {
      size = std::min(rest.find_first_of("\r\n"), rest.size());
    } else if (c == '/' && rest.starts_with("/*")) {
      size = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
      line += static_cast<int>(std::ranges::count(rest.substr(0, size), '\n'));
    } else if (c != ' ' && c != '\t') {
      size = (c & 0x80) != 0 ? unicode_blank_size(rest) : 0;
      if (size == 0) return;
    }
    rest.remove_prefix(size);
  }
}

// Also takes what Python and editors write: comments, trailing commas, Infinity and NaN.
class JsonParser {
 public:
  JsonParser(std::string_view text, std::string_view name, const JsonOptions& options)
      : rest_(text.substr(0, text.find_last_not_of(" \t\r\n") + 1)),
        builder_(name),
        skipped_keys_(options.skipped_keys),
        line_(options.first_line) {}

  Node parse() {
    skip_blanks();
    if (!rest_.empty()) value(0, true);
    skip_blanks();
    if (!rest_.empty()) fail();
    return builder_.finish();
  }

  void parse_each(const std::function<void(const Node&, int line)>& use) {
    skip_blanks();
    for (bool first = true; first || !rest_.empty(); first = false) {
      const int line = line_;
      if (!first && rest_[0] != '{') fail();
      if (!rest_.empty()) value(0, true);
      skip_blanks();
      use(builder_.finish(), first && rest_.empty() ? 0 : line);
    }
  }

 private:
  [[noreturn]] void fail(std::string_view fix = "check the commas, quotes and brackets") {
    builder_.at_line(line_);
    if (rest_.empty())
      builder_.fail("the JSON is truncated: it ends inside a value; download or save it again");
    if (rest_.starts_with("“") || rest_.starts_with("„") || rest_.starts_with('\''))
      fix = "write straight double quotes";
    const std::string near = quote(rest_.substr(0, rest_.find_first_of("\r\n")));
    builder_.fail(fmt::format("not valid JSON near {}; {}", near, fix));
  }

  void skip_blanks() {
    if (!rest_.empty() && rest_[0] == ' ') rest_.remove_prefix(1);
    if (!rest_.empty() && (static_cast<signed char>(rest_[0]) <= ' ' || rest_[0] == '/'))
      skip_json_blanks(rest_, line_);
  }

  bool take(char mark) {
    if (rest_.empty() || rest_[0] != mark) skip_blanks();
    if (rest_.empty() || rest_[0] != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // `kept` is false inside the value of a skipped key.
  void value(std::size_t depth, bool kept) {
    skip_blanks();
    if (rest_.empty()) fail();
    builder_.at_line(line_);
    const char first = rest_[0];
    if (first == '{' || first == '[') return container(depth, kept);
    if (first == '"') {
      const std::string_view text = string();
      if (kept) builder_.scalar(text);
      return;
    }
    Node scalar = bare_value(depth);
    if (kept) builder_.scalar(std::move(scalar));
  }

  void container(std::size_t depth, bool kept) {
    const bool is_map = rest_[0] == '{';
    const char closer = is_map ? '}' : ']';
    rest_.remove_prefix(1);
    if (depth >= kMaxDocumentDepth) builder_.too_deep();
    if (kept) builder_.open(is_map ? Node::map() : Node::list());
    while (!take(closer)) {
      value(depth + 1, is_map ? key(kept) : kept);
      if (take(',')) continue;
      if (!take(closer)) fail();
      break;
    }
    builder_.at_line(line_);
    if (kept) builder_.add(builder_.close());
  }

  // Whether its value is kept.
  bool key(bool kept) {
    if (!rest_.starts_with('"')) fail();
    const std::string_view name = string();
    if (!take(':')) fail();
    if (!kept || std::ranges::find(skipped_keys_, name) != skipped_keys_.end()) return false;
    builder_.key(std::string(name));
    return true;
  }

  // Valid until the next call.
  std::string_view string() {
    bool escaped = false;
    std::size_t end = 1;
    for (; end < rest_.size() && rest_[end] != '"'; ++end) {
      if (static_cast<unsigned char>(rest_[end]) < ' ')
        fail("close the quote, or write \\n and \\t inside it");
      if (rest_[end] != '\\') continue;
      escaped = true;
      ++end;
    }
    if (end >= rest_.size()) {
      rest_ = {};
      fail();
    }
    std::string_view text = rest_.substr(1, end - 1);
    if (escaped) {
      const auto parsed = nlohmann::json::parse(rest_.substr(0, end + 1), nullptr, false);
      if (!parsed.is_string()) fail("write each backslash twice");
      text = unescaped_ = parsed.get<std::string>();
    }
    rest_.remove_prefix(end + 1);
    return text;
  }

  Node bare_value(std::size_t depth) {
    const auto is_digit = [&](std::size_t at) {
      return at < rest_.size() && rest_[at] >= '0' && rest_[at] <= '9';
    };
    const std::size_t sign = rest_[0] == '-' ? 1 : 0;
    if (is_digit(sign)) {
      if (rest_[sign] == '0' && is_digit(sign + 1))
        fail("write numbers without thousands marks or leading zeros");
      double number = 0;
      const auto [end, fault] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), number);
      const std::string_view written(rest_.data(), end);
      const bool tiny = fault != std::errc{} && lower(written).find("e-") != std::string::npos;
      if (fault != std::errc{} && !tiny) fail("the number is too large");
      rest_.remove_prefix(written.size());
      if (depth > 0 && rest_.size() < 3 && rest_.find_first_not_of("eE+-") == std::string_view::npos)
        rest_ = {};
      return number;
    }
    for (const std::string_view word : {"true", "false", "null", "NaN", "Infinity", "-Infinity"}) {
      if (depth > 0 && rest_.size() < word.size() && word.starts_with(rest_)) rest_ = {};
      if (!rest_.starts_with(word)) continue;
      rest_.remove_prefix(word.size());
      return word == "true" || word == "false" ? Node(word == "true") : Node();
    }
    fail();
  }

  std::string_view rest_;
  NodeBuilder builder_;
  std::span<const std::string_view> skipped_keys_;
  int line_;
  std::string unescaped_;
};

void write_json_string(std::string& out, const std::string& text) {
  const bool plain = std::all_of(text.begin(), text.end(),
                                 [](char c) { return c >= ' ' && c < 0x7F && c != '"' && c != '\\'; });
  out += plain ? '"' + text + '"'
               : nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void write_json(std::string& out, const Node& node, std::size_t indent, std::size_t depth) {
  const bool is_map = node.is(Node::Kind::map);
  if (node.is(Node::Kind::text)) return write_json_string(out, node.text());
  if (!is_map && !node.is(Node::Kind::list)) {
    const std::string text = node.is(Node::Kind::null) ? "null" : node.text();
    out += node.is(Node::Kind::number) && !to_number(text) ? "null" : text;
    return;
  }
  const auto new_line = [&](std::size_t level) {
    if (indent > 0) out.append("\n").append(indent * level, ' ');
  };
  const std::vector<Node>& children = is_map ? node.fields() : node.items();
  out += is_map ? '{' : '[';
  for (const Node& child : children) {
    if (&child != children.data()) out += ',';
    new_line(depth + 1);
    if (is_map) {
      write_json_string(out, child.key());
      out += indent > 0 ? ": " : ":";
    }
    write_json(out, child, indent, depth + 1);
  }
  if (!children.empty()) new_line(depth);
  out += is_map ? '}' : ']';
}

}  // namespace

Node parse_json(std::string_view text, std::string_view name, const JsonOptions& options) {
  return JsonParser(text, name, options).parse();
}

void parse_json_lines(std::string_view text, std::string_view name, const JsonOptions& options,
                      const std::function<void(const Node&, int line)>& take) {
  JsonParser(text, name, options).parse_each(take);
}

std::string_view past_json_blanks(std::string_view text) {
  int line = 0;
  skip_json_blanks(text, line);
  return text;
}

Node read_json(const fs::path& file) { return parse_json(read_text(file, kMaxDocumentSize), file.string()); }

std::string to_json_text(const Node& node, int indent) {
  std::string out;
  write_json(out, node, static_cast<std::size_t>(indent), 0);
  return out;
}

}  // namespace servefit
