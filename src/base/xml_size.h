#pragma once

#include <string>
#include <string_view>

#include "base/error.h"

namespace servefit {

/// A parsed element takes 64 bytes however short its tag is, so a file's size alone does not bound memory.
inline void check_xml_size(std::string_view text, std::string_view name) {
  std::size_t elements = 0;
  for (std::size_t at = text.find('<'); at != std::string_view::npos; at = text.find('<', at + 1)) {
    if (text.substr(at + 1, 1) != "/" && ++elements > 10'000'000)
      throw InputError(std::string(name) +
                       ": more than the limit of 10,000,000 XML elements; split the file");
  }
}

}  // namespace servefit
