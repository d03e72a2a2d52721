#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "tables/folder.h"
#include "tables/table.h"

namespace servefit {

struct DatabaseOptions {
  std::string engine;          ///< whose version is chosen; other engines use their default
  std::string engine_version;  ///< empty for the newest complete one
  std::string distribution;    ///< of tokens over experts; empty for the mildest power law
};

/// The measured tables of one device. A file is read when a table first needs it. Safe to call from many
/// threads; the tables that it returns live as long as it does.
class KernelDatabase {
 public:
  /// Throws InputError if `root` holds no tables at all, or not the version that is asked for.
  KernelDatabase(const fs::path& root, Device device, DatabaseOptions options = {});

  const Device& device() const { return device_; }
  const TableFolder& folder() const { return folder_; }
  std::string version(const std::string& engine) const;
  /// The engines that have tables, with "nccl" and "library". Unless `only` is empty, the other engines are
  /// left out.
  std::vector<std::string> engines(const std::string& only) const;

  /// The variants of a family that have rows.
  std::vector<KernelVariant> variants(const std::string& engine, KernelFamily family) const;

  /// The trusted rows of a variant, or nullptr if there are none.
  const KernelTable* table(const std::string& engine, const KernelVariant& variant) const;

  /// Rows of the family's files whose sizes or time are missing or not positive.
  std::size_t rejected(const std::string& engine, KernelFamily family) const;

 private:
  struct Family {
    DecodedRows rows;  ///< a variant's rows are released once it has a table
    std::vector<TableFile> sources;
  };
  using Tables = std::map<std::pair<std::string, KernelVariant>, std::shared_ptr<const KernelTable>>;

  Family read(const std::string& engine, KernelFamily family,
              const std::vector<std::string_view>& tables) const;
  Family& family(const std::string& engine, KernelFamily family) const;
  /// Before any comparison with other engines.
  std::shared_ptr<const KernelTable> unchecked(const std::string& engine, const KernelVariant& variant) const;
  std::shared_ptr<const KernelTable> from_file(const std::string& engine, const KernelVariant& variant) const;
  std::shared_ptr<const KernelTable> from_block(const std::string& engine, const KernelVariant& variant,
                                                const KernelTable* rival) const;
  std::shared_ptr<const KernelTable> with_fixed_scale(const std::string& engine) const;
  Seconds time_of_part(const std::string& engine, const Shape& shape) const;

  Device device_;
  DatabaseOptions options_;
  TableFolder folder_;
  mutable std::recursive_mutex mutex_;
  mutable std::map<std::pair<std::string, KernelFamily>, Family> families_;
  mutable Tables unchecked_;
  mutable Tables trusted_;
};

}  // namespace servefit
