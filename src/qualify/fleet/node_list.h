#pragma once

#include <string>
#include <vector>

namespace servefit::qualify {

inline constexpr std::size_t kMaxFleetNodes = 100'000;

/// Node names from lists as Slurm writes them ("gpu[01-04,09],login"), or from "@FILE", which holds such
/// lists. Sorted, each once. Throws InputError.
std::vector<std::string> expand_nodes(const std::vector<std::string>& lists);

}  // namespace servefit::qualify
