#include "layout/layout.h"

#include <utility>

namespace servefit {

std::string describe(const Layout& layout) {
  std::string text;
  for (const auto& [name, size] :
       {std::pair{" tp", layout.tp}, std::pair{" pp", layout.pp}, std::pair{" dp", layout.dp},
        std::pair{" cp", layout.cp}, std::pair{" ep", layout.ep}}) {
    if (size > 1) text += name + std::to_string(size);
  }
  return text.empty() ? "tp1" : text.substr(1);
}

}  // namespace servefit
