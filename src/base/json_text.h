// Text that may hold JSON, or several documents of it.
#pragma once

#include <functional>

#include "base/document.h"

namespace servefit {

/// From the first character that is neither blank nor in a comment.
std::string_view past_json_blanks(std::string_view text);

/// Like parse_json for each document of JSON Lines, however they are spread over lines. `take` gets the line
/// on which one starts, or 0 if it is the only one.
void parse_json_lines(std::string_view text, std::string_view name, const JsonOptions& options,
                      const std::function<void(const Node&, int line)>& take);

}  // namespace servefit
