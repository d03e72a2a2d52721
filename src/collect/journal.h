// The folder of tables that `collect` writes. Each row is appended as soon as it is measured, so the tables
// are their own record of what is done.
#pragma once

#include <map>
#include <optional>

#include "base/files.h"
#include "collect/trial.h"

namespace servefit {

/// Holds the products that only probe for peaks, which are no part of any series.
inline constexpr std::string_view kPeaksTable = "peaks";

/// A shape's place in the tables.
struct RowKey {
  std::string table;
  std::vector<std::pair<std::string, std::string>> cells;  ///< column and value
};

/// The shape must be one that measure_shape runs.
RowKey row_key(const Shape& shape);

class Journal {
 public:
  /// Opens or starts the tables of the device `name` under `root`, and holds them against other processes.
  /// Throws InputError if they were measured on something else.
  Journal(const fs::path& root, const std::string& name, exec::DeviceInfo device);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  std::optional<KernelTiming> find(const RowKey& key);
  void add(const RowKey& key, const KernelTiming& measurement);
  /// Rewrites collection_meta.yaml.
  void mark(bool complete) const;

 private:
  using Rows = std::map<std::string, KernelTiming>;

  fs::path file_of(const std::string& table) const {
    return folder_ / (table == kPeaksTable ? table + ".csv" : table + "_perf.txt");
  }
  Rows& rows_like(const RowKey& key);
  void refuse_other_device() const;

  exec::DeviceInfo device_;
  std::string version_;
  fs::path folder_;
  std::shared_ptr<const int> lock_;
  std::map<std::string, Rows> tables_;
};

}  // namespace servefit
