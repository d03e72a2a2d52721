#include "cost/coverage.h"

#include <fmt/core.h>

#include "cost/curve_choice.h"

namespace servefit {

std::vector<KernelCoverage> file_coverage(const KernelDatabase& database, const std::string& engine) {
  std::vector<KernelCoverage> all;
  for (const std::string& owner : database.engines(engine)) {
    for (const std::string& version : database.folder().versions(owner)) {
      all.push_back({database.device().name, owner, version, version == database.version(owner)});
      for (const TableFile& file : database.folder().files()) {
        if (file.engine == owner && file.version == version)
          all.back().kernels.push_back(file.table + (file.partial ? " (partial)" : ""));
      }
    }
  }
  return all;
}

std::vector<KernelCoverage> row_coverage(const KernelDatabase& database, const std::string& engine) {
  std::vector<KernelCoverage> all;
  for (const std::string& owner : database.engines(engine)) {
    all.push_back({database.device().name, owner, database.version(owner)});
    for (int family = 0; family < kFamilyCount; ++family) {
      for (const KernelVariant& variant : database.variants(owner, static_cast<KernelFamily>(family))) {
        const KernelTable& table = *database.table(owner, variant);
        all.back().kernels.push_back(fmt::format("{} ({} rows{})", describe(variant), table.rows().size(),
                                                 table.history().derived ? ", derived" : ""));
      }
    }
  }
  return all;
}

std::vector<KernelCoverage> curve_coverage(const std::string& device, const std::string& engine) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> kernels;
  for (const StoredCurve& curve : builtin_curves(device)) {
    const CurveLabel& label = curve.label;
    if (engine.empty() || label.engine == engine || label.engine == "nccl")
      kernels[{label.engine, label.version}].push_back(describe(label.variant));
  }
  std::vector<KernelCoverage> all;
  all.reserve(kernels.size());
  for (auto& [source, names] : kernels)
    all.push_back({device, source.first, source.second, true, std::move(names)});
  return all;
}

}  // namespace servefit
