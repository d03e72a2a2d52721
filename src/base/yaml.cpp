#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "base/document.h"
#include "base/intake.h"
#include "base/node_builder.h"

namespace servefit {
namespace {

const std::vector<Node>* children_of(const Node& node) {
  if (node.is(Node::Kind::map)) return &node.fields();
  return node.is(Node::Kind::list) ? &node.items() : nullptr;
}

// Replaces a map's `<<` field by the fields of the maps it names; the map's own fields win.
Node merged(Node map) {
  const Node* merge = map.is(Node::Kind::map) ? map.find("<<") : nullptr;
  if (merge == nullptr) return map;
  std::vector<const Node*> sources = {&map};
  if (merge->is(Node::Kind::list)) {
    for (const Node& item : merge->items()) sources.push_back(&item);
  } else {
    sources.push_back(merge);
  }
  Node result = Node::map();
  std::set<std::string> seen = {"<<"};
  for (const Node* source : sources) {
    for (const Node& field : source->fields()) {
      if (seen.insert(field.key()).second) result.append(field.key(), field);
    }
  }
  return result;
}

class YamlEvents : public YAML::EventHandler {
 public:
  explicit YamlEvents(NodeBuilder& builder) : builder_(builder) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (builder_.depth() > 0) scalar(mark, anchor, Node());
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    builder_.at_line(mark.line + 1);
    scalar(mark, anchor, tag == "?" ? as_meant(value) : std::string_view(value));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.at_line(mark.line + 1);
    const auto found = anchored_.find(anchor);
    if (found == anchored_.end()) builder_.fail("an alias stands inside its own anchor; write the value out");
    charge(found->second, builder_.depth());
    builder_.add(Node(found->second));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Node::list());
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(mark, anchor, Node::map());
  }
  void OnSequenceEnd() override { OnMapEnd(); }
  void OnMapEnd() override {
    Node done = merged(builder_.close());
    remember(anchors_.back(), done);
    anchors_.pop_back();
    builder_.add(std::move(done));
  }

 private:
  // A bare value, without the invisible characters around it, or the curly quotes that an editor made of
  // straight ones.
  std::string_view as_meant(std::string_view value) const {
    value = trim_unicode(value);
    for (const auto& [open, close] :
         {std::pair<std::string_view, std::string_view>{"“", "”"}, {"‘", "’"}, {"„", "“"}, {"„", "”"}}) {
      if (!value.starts_with(open)) continue;
      const std::size_t end = value.find(close, open.size());
      if (end == std::string_view::npos && value.ends_with('"'))
        builder_.fail(quote(value) + " opens a curly quote; write straight quotes");
      if (end == std::string_view::npos) continue;
      if (end + close.size() == value.size()) return value.substr(open.size(), end - open.size());
    }
    return value;
  }
  void locate(const YAML::Mark& mark) {
    builder_.at_line(mark.line + 1);
    if (builder_.depth() == 0 && std::exchange(has_root_, true)) {
      builder_.fail("a second YAML document starts here; keep one per file");
    }
  }
  void scalar(const YAML::Mark& mark, YAML::anchor_t anchor, Node value) {
    if (builder_.wants_key() || !value.is(Node::Kind::null))
      locate(mark);  // an empty value keeps its key's line
    remember(anchor, value);
    if (builder_.wants_key() && value.is(Node::Kind::text)) return builder_.key(value.text());
    builder_.scalar(std::move(value));
  }
  void open(const YAML::Mark& mark, YAML::anchor_t anchor, Node container) {
    locate(mark);
    builder_.open(std::move(container));
    anchors_.push_back(anchor);
  }
  void remember(YAML::anchor_t anchor, const Node& value) {
    if (anchor == YAML::NullAnchor) return;
    charge(value, 0);
    anchored_[anchor] = value;
  }
  // A copy counts against the limits as if it were written out; long text counts as several values.
  void charge(const Node& node, std::size_t depth) {
    if (depth > kMaxDocumentDepth) builder_.too_deep();
    builder_.count(1 + (node.key().size() + (node.is(Node::Kind::text) ? node.text().size() : 0)) / 128);
    if (const auto* children = children_of(node)) {
      for (const Node& child : *children) charge(child, depth + 1);
    }
  }

  NodeBuilder& builder_;
  std::vector<YAML::anchor_t> anchors_;
  std::map<YAML::anchor_t, Node> anchored_;
  bool has_root_ = false;
};

// The parser does not take a lone CR for the end of a line, and notices an unclosed quote only if the text
// ends inside a line; a closing comment sees to that. Text copied from a web page has no-break spaces in its
// indentation and after its colons. Those inside quotes stay.
std::string prepared_yaml(std::string_view text) {
  std::string out;
  out.reserve(text.size() + 2);
  bool in_layout = true;
  char open_quote = 0;
  bool escaped = false;
  while (!text.empty()) {
    const bool is_space = in_layout && (text.starts_with("\u00A0") || text.starts_with("\u3000"));
    const bool is_lone_cr = text[0] == '\r' && !text.starts_with("\r\n");
    const char c = is_space ? ' ' : is_lone_cr ? '\n' : text[0];
    text.remove_prefix(is_space ? unicode_blank_size(text) : 1);
    if (c == '\n' || (c == open_quote && !escaped)) {
      open_quote = 0;
    } else if (open_quote == 0 && (c == '"' || c == '\'') &&
               (out.empty() || std::string_view(" \n[{,").find(out.back()) != text.npos)) {
      open_quote = c;
    }
    escaped = open_quote == '"' && c == '\\' && !escaped;
    in_layout = open_quote == 0 && (c == '\n' || c == ':' || (in_layout && (c == ' ' || c == '-')));
    out += c;
  }
  return out + (out.ends_with('\n') ? "#" : "\n#");
}

std::string yaml_scalar(const Node& node) {
  if (!node.is(Node::Kind::text)) {
    std::string text = to_json_text(node, 0);
    // YAML 1.1 readers take 1e-06 for text unless it has a point.
    const std::size_t exponent = node.is(Node::Kind::number) ? text.find('e') : std::string::npos;
    if (exponent != std::string::npos && text.find('.') == std::string::npos) text.insert(exponent, ".0");
    return text;
  }
  static const std::set<std::string> reserved = {"true", "false", "yes", "no", "on", "off", "null", "y", "n"};
  const std::string text = node.text();
  const std::string folded = lower(text);
  const bool plain =
      !folded.empty() && folded[0] >= 'a' && folded[0] <= 'z' && !reserved.contains(folded) &&
      folded.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-./") == std::string::npos;
  return plain ? text : to_json_text(node, 0);
}

// Writes `node` where the line already holds `column` characters.
void write_yaml(std::string& out, const Node& node, std::size_t column) {
  const auto* children = children_of(node);
  if (children == nullptr || children->empty()) {
    out += yaml_scalar(node) + "\n";
    return;
  }
  for (const Node& child : *children) {
    if (&child != children->data()) out.append(column, ' ');
    if (node.is(Node::Kind::list)) {
      out += "- ";
    } else {
      const auto* nested = children_of(child);
      out += yaml_scalar(child.key()) + ":";
      out += nested != nullptr && !nested->empty() ? "\n" + std::string(column + 2, ' ') : " ";
    }
    write_yaml(out, child, column + 2);
  }
}

}  // namespace

Node parse_yaml(std::string_view text, std::string_view name) {
  NodeBuilder builder(name);
  // The parser queues a whole flow collection before it reports any of it, at some 200 bytes a token.
  if (const auto marks = std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; });
      std::cmp_greater(marks, kMaxDocumentValues))
    builder.count(static_cast<std::size_t>(marks));
  std::istringstream in(prepared_yaml(text));
  try {
    YAML::Parser parser(in);
    YamlEvents events(builder);
    // The parser can yield empty documents for ever on a stray comma, so their number is bounded.
    for (int documents = 0; parser.HandleNextDocument(events); ++documents) {
      if (documents > 8) builder.fail("not valid YAML: stray text after the document; remove it");
    }
  } catch (const YAML::Exception& error) {
    builder.at_line(error.mark.line + 1);
    const bool tabs =
        text.find("\n\t") != std::string_view::npos || error.msg.find(" tab ") != std::string::npos;
    builder.fail(fmt::format("not valid YAML: {}; {}", error.msg,
                             tabs ? "indent with spaces, not tabs" : "check the indentation and quotes"));
  }
  return builder.finish();
}

Node read_document(const fs::path& file) {
  if (lower(file.extension().string()) == ".json") return read_json(file);
  return parse_yaml(read_text(file, kMaxDocumentSize), file.string());
}

std::string to_yaml_text(const Node& node) {
  std::string out;
  write_yaml(out, node, 0);
  return out;
}

}  // namespace servefit
