#pragma once

#include <fmt/core.h>

#include <unordered_map>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"

namespace servefit {

/// Assembles a Node from a parser's events, and enforces the limits that JSON and YAML share.
class NodeBuilder {
 public:
  explicit NodeBuilder(std::string_view file) : file_(std::make_shared<const std::string>(file)) {}

  void at_line(int line) { line_ = line; }
  bool wants_key() const {
    return !open_.empty() && open_.back().node.is(Node::Kind::map) && !open_.back().key;
  }
  void key(std::string&& name) { open_.back().key = std::move(name); }
  std::size_t depth() const { return open_.size(); }

  void open(Node container) {
    if (open_.size() >= kMaxDocumentDepth) too_deep();
    container.locate(file_, line_);
    open_.push_back({std::move(container), {}, {}});
  }

  Node close() {
    Node done = std::move(open_.back().node);
    open_.pop_back();
    return done;
  }

  void scalar(Node&& value) {
    value.locate(file_, line_);
    add(std::move(value));
  }

  void add(Node&& value) {
    count(1);
    if (open_.empty()) {
      root_ = std::move(value);
      return;
    }
    Open& parent = open_.back();
    if (parent.node.is(Node::Kind::list)) {
      parent.node.push(std::move(value));
      return;
    }
    if (!parent.key) fail("a key must be plain text");
    std::string name = *std::exchange(parent.key, std::nullopt);
    const std::size_t earlier = parent.place_of(name);
    if (earlier == parent.node.fields().size()) {
      parent.node.append(std::move(name), std::move(value));
    } else if (to_json_text(parent.node.fields()[earlier], 0) != to_json_text(value, 0)) {
      fail(quote(name) + " is given twice with different values; keep one");
    }
  }

  void count(std::size_t values) {
    values_ += values;
    if (values_ > kMaxDocumentValues) fail("more than the limit of 2,000,000 values; split the file");
  }

  [[noreturn]] void too_deep() const {
    fail(fmt::format("nested deeper than the limit of {} levels; check that it is the right file",
                     kMaxDocumentDepth));
  }
  [[noreturn]] void fail(std::string_view cause) const {
    throw InputError(fmt::format("{}:{}: {}", *file_, line_, cause));
  }

  Node finish() {
    if (root_.is(Node::Kind::null))
      throw InputError(*file_ + ": the file is empty; check that it was saved whole");
    values_ = 0;
    return std::exchange(root_, {});
  }

 private:
  struct Open {
    Node node;
    std::optional<std::string> key;
    std::unordered_map<std::string, std::size_t> index;  ///< of the fields past the first few

    /// Of a field, or where a new one will go.
    std::size_t place_of(const std::string& name) {
      constexpr std::size_t few = 16;
      const std::vector<Node>& fields = node.fields();
      for (std::size_t i = 0; i < std::min(few, fields.size()); ++i) {
        if (fields[i].key() == name) return i;
      }
      return fields.size() < few ? fields.size() : index.try_emplace(name, fields.size()).first->second;
    }
  };

  std::shared_ptr<const std::string> file_;
  std::vector<Open> open_;
  Node root_;
  std::size_t values_ = 0;
  int line_ = 1;
};

}  // namespace servefit
