#pragma once

#include "tables/database.h"

namespace servefit {

struct TableFinding {
  enum class Kind : std::uint8_t { host_time, impossible, invalid, hole, non_monotone };
  Kind kind = Kind::hole;
  std::string device;
  std::string engine;
  std::string version;
  std::string kernel;
  std::size_t rows = 0;  ///< that are affected, or missing
  std::string example;   ///< the worst or the first
};

std::string_view name_of(TableFinding::Kind kind);

struct TableCheck {
  std::size_t tables = 0;
  std::size_t rows = 0;
  std::size_t duplicates = 0;
  std::vector<TableFinding> findings;
};

/// Adds what is wrong with one engine's tables, or with every engine's if `engine` is empty.
void check_tables(const KernelDatabase& database, const std::string& engine, TableCheck& check);

}  // namespace servefit
