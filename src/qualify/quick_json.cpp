#include "qualify/quick_json.h"

#include <simdjson.h>

#include "base/document.h"

namespace servefit::qualify {
namespace {

Node node_of(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::NULL_VALUE: return {};
    case Type::BOOL: return element.get_bool().value_unsafe();
    case Type::STRING: return element.get_string().value_unsafe();
    case Type::ARRAY: return Node::list_of(simdjson::dom::array(element), node_of);
    case Type::OBJECT: {
      Node map = Node::map();
      for (const auto [key, value] : simdjson::dom::object(element))
        map.append(std::string(key), node_of(value));
      return map;
    }
    default: return element.get_double().value_unsafe();
  }
}

}  // namespace

std::optional<Node> parse_quickly(const std::string& text) {
  // A value takes two characters at least, so this keeps the limit on values.
  if (text.size() > 2 * kMaxDocumentValues) return {};
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (parser.allocate(text.size(), kMaxDocumentDepth) != simdjson::SUCCESS ||
      parser.parse(text).get(root) != simdjson::SUCCESS)
    return {};
  return node_of(root);
}

}  // namespace servefit::qualify
