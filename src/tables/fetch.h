#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/progress.h"

namespace servefit {

struct FetchedTables {
  fs::path folder;
  std::string release;
  std::string sha256;
  std::vector<std::string> systems;
};

/// Where fetch_tables puts them. It may not exist.
fs::path fetched_tables_folder();

/// Downloads the aiconfigurator-core wheel and unpacks its tables. `release` is empty for the newest. Throws
/// Unavailable, and then leaves the folder as it was.
FetchedTables fetch_tables(const std::string& release, const Progress& progress = {});

/// Replaces `folder` in one step with the data of a wheel whose SHA-256 must be `sha256`.
void install_tables(std::string_view wheel, const std::string& sha256, const fs::path& folder,
                    const Progress& progress = {});

}  // namespace servefit
