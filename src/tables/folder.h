// Finds the table files of one system, in either of aiconfigurator's layouts.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace servefit {

/// Stands for the engine in tables of library kernels, which `collect` writes and every engine may use.
inline constexpr const char* kLibraryEngine = "library";

struct TableFile {
  std::string table;   ///< the file's name without "_perf" and its extension
  std::string engine;  ///< or "nccl", which stands for oneCCL too
  std::string version;
  fs::path path;
  bool partial = false;  ///< its collection did not finish
};

/// Compares by number, with 1.3.0rc9 < 1.3.0rc10 < 1.3.0 < 1.3.0.post1.
bool older_version(std::string_view a, std::string_view b);

/// The systems that have a folder of tables under `root`. Throws InputError if there are none.
std::vector<std::string> systems_in(const fs::path& root);

class TableFolder {
 public:
  /// `root` holds `<system>.yaml` and `data/`. The folder is empty if it has no such system.
  TableFolder(const fs::path& root, std::string_view system);

  const std::vector<TableFile>& files() const { return files_; }
  std::vector<std::string> engines() const;
  /// Newest first.
  std::vector<std::string> versions(std::string_view engine) const;
  /// The newest with a complete table of its own; for collectives, the one that the system file names.
  std::string default_version(std::string_view engine) const;

  /// Where a table's rows come from, best first: the version itself, the donors in its reuse file, older
  /// versions from the nearest, and last any partial collections.
  std::vector<TableFile> sources(std::string_view table, std::string_view engine,
                                 std::string_view version) const;

 private:
  struct Reuse {
    std::string engine;
    std::string version;
    std::string table;
    std::string donor;
  };

  void add_version(const fs::path& folder);

  std::vector<TableFile> files_;  ///< newest first
  std::vector<Reuse> reuses_;
  std::string collective_version_;
};

}  // namespace servefit
