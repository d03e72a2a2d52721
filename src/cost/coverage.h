// What the tables in a folder, or the built-in curves, cover.
#pragma once

#include <string>
#include <vector>

#include "tables/database.h"

namespace servefit {

struct KernelCoverage {
  std::string device;
  std::string engine;
  std::string version;
  bool is_default = true;
  std::vector<std::string> kernels;
};

/// By file name alone, for every version.
std::vector<KernelCoverage> file_coverage(const KernelDatabase& database, const std::string& engine);

/// Each variant and its rows, for the version in use.
std::vector<KernelCoverage> row_coverage(const KernelDatabase& database, const std::string& engine);

/// Of one device's built-in curves; empty if it has none.
std::vector<KernelCoverage> curve_coverage(const std::string& device, const std::string& engine);

}  // namespace servefit
