// A flat table in memory, whichever format it came from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace servefit {

inline constexpr std::size_t kMaxTableRows = 2'000'000;
inline constexpr std::size_t kMaxTableCells = 32'000'000;

struct DataColumn {
  std::string name;
  bool is_text = false;
  std::vector<double> numbers;         ///< by row; NaN for a null
  std::vector<std::uint32_t> codes;    ///< by row, into `words`
  std::vector<std::string> words{""};  ///< each distinct text once; a null is empty
  std::unordered_map<std::string, std::uint32_t> known{{"", 0}};

  std::uint32_t code_of(std::string_view word) {
    const auto [at, fresh] = known.try_emplace(std::string(word), static_cast<std::uint32_t>(words.size()));
    if (fresh) words.emplace_back(word);
    return at->second;
  }
};

struct DataColumns {
  std::string file;  ///< for messages
  std::size_t rows = 0;
  std::vector<DataColumn> columns;

  const DataColumn* find(std::string_view name) const {
    for (const DataColumn& column : columns) {
      if (column.name == name) return &column;
    }
    return nullptr;
  }
};

}  // namespace servefit
