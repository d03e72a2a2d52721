#pragma once

#include "base/node.h"

namespace servefit::qualify {

/// Several times as fast as parse_json, for the thousands of files of a fleet. Its values do not know their
/// lines, and it gives nothing for a text that is large or not strict JSON: parse_json then has the last
/// word.
std::optional<Node> parse_quickly(const std::string& text);

}  // namespace servefit::qualify
