#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace servefit {

/// A file of data/, compiled into the library. `name` is its path there, such as "devices/h200_sxm.yaml".
struct BuiltinFile {
  std::string_view name;
  std::string_view content;
};

/// Sorted by name. Defined in a source that cmake/embed.cmake writes.
const std::vector<BuiltinFile>& builtin_files();

inline std::optional<std::string_view> builtin_file(std::string_view name) {
  for (const BuiltinFile& file : builtin_files()) {
    if (file.name == name) return file.content;
  }
  return {};
}

}  // namespace servefit
