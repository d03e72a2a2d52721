#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/document.h"
#include "base/node_builder.h"

namespace servefit {
namespace {

constexpr std::array<std::string_view, 3> kNotFinite = {"Infinity", "-Infinity", "NaN"};

// Blanks out what Python and editors write but JSON lacks: comments, trailing commas, Infinity and NaN.
std::string strict_json(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  std::size_t comma = std::string::npos;
  while (!text.empty()) {
    std::size_t length = 1;
    const char c = text[0];
    if (c == '/' && (text.starts_with("//") || text.starts_with("/*"))) {
      const std::string_view closer = text[1] == '/' ? "\n" : "*/";
      length = std::min(text.find(closer, 2), text.size() - closer.size()) + closer.size();
      out.append(std::count(text.begin(), text.begin() + length, '\n'), '\n') += ' ';
    } else if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      out += c;
    } else {
      if ((c == '}' || c == ']') && comma != std::string::npos) out[comma] = ' ';
      comma = c == ',' ? out.size() : std::string::npos;
      if (c == '"') {
        while (length < text.size() && text[length] != '"') length += text[length] == '\\' ? 2 : 1;
        length = std::min(length + 1, text.size());
      }
      while (c >= '0' && c <= '9' && length < text.size() && text[length] >= '0' && text[length] <= '9')
        ++length;
      std::string_view token = text.substr(0, length);
      for (const std::string_view word : kNotFinite) {
        if (c != word[0] || !text.starts_with(word)) continue;
        length = word.size();
        token = "null";
      }
      out += token;
    }
    text.remove_prefix(length);
  }
  return out;
}

// Feeds the parser, and tells the builder the line of the last character that was not blank.
struct LineCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char* at;
  NodeBuilder* builder;
  int line = 1;

  reference operator*() const { return *at; }
  bool operator==(const LineCursor& other) const { return at == other.at; }
  LineCursor& operator++() {
    if (*at == '\n') ++line;
    if (*at++ > ' ') builder->at_line(line);
    return *this;
  }
};

struct JsonEvents {
  NodeBuilder& builder;
  std::span<const std::string_view> skipped_keys;
  std::size_t text_size;
  bool skipping = false;
  std::size_t skipped_depth = 0;

  bool add(Node value) {
    if (!skipping) builder.scalar(std::move(value));
    skipping = skipped_depth > 0;
    return true;
  }
  bool open(Node container) {
    if (!skipping) {
      builder.open(std::move(container));
    } else if (++skipped_depth + builder.depth() > kMaxDocumentDepth) {
      builder.too_deep();
    }
    return true;
  }
  bool null() { return add({}); }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& /*written*/) { return add(value); }
  bool string(std::string& value) { return add(value); }
  bool binary(nlohmann::json::binary_t& /*value*/) { return add({}); }
  bool start_object(std::size_t /*size*/) { return open(Node::map()); }
  bool start_array(std::size_t /*size*/) { return open(Node::list()); }
  bool end_object() { return end_array(); }
  bool end_array() {
    if (skipping) {
      skipping = --skipped_depth > 0;
    } else {
      builder.add(builder.close());
    }
    return true;
  }
  bool key(std::string& name) {
    skipping = skipping || std::find(skipped_keys.begin(), skipped_keys.end(), name) != skipped_keys.end();
    if (!skipping) builder.key(name);
    return true;
  }
  bool parse_error(std::size_t offset, const std::string& token, const std::exception& /*error*/) {
    if (offset > text_size) {
      builder.fail("the JSON is truncated: it ends inside a value; download or save it again");
    }
    const std::size_t shown = std::min<std::size_t>(token.size(), 40);
    builder.fail(fmt::format("not valid JSON near {}; check the commas, quotes and brackets",
                             quote(token.substr(token.size() - shown))));
  }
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
  NodeBuilder builder(name);
  std::string strict = strict_json(text);
  strict.erase(strict.find_last_not_of(" \t\r\n") + 1);
  if (!strict.empty()) {
    JsonEvents events{builder, options.skipped_keys, strict.size()};
    nlohmann::json::sax_parse(LineCursor{strict.data(), &builder, options.first_line},
                              LineCursor{strict.data() + strict.size(), &builder}, &events);
  }
  return builder.finish();
}

Node read_json(const fs::path& file) { return parse_json(read_text(file, kMaxDocumentSize), file.string()); }

std::string to_json_text(const Node& node, int indent) {
  std::string out;
  write_json(out, node, static_cast<std::size_t>(indent), 0);
  return out;
}

}  // namespace servefit
