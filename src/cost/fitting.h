// Curves from tables, and their error on rows that they have not seen.
#pragma once

#include "base/progress.h"
#include "cost/curve_file.h"
#include "tables/database.h"

namespace servefit {

/// The rows that a variant's curve is fitted to: those of its newest version, and of older ones while there
/// are too few. Windowed attention and the kernels for wide expert parallelism are left out.
std::vector<KernelRow> rows_to_fit(const KernelVariant& variant, const KernelTable& table);

Curve fit_rows(const Device& device, KernelFamily family, const std::vector<KernelRow>& rows);

struct LabelledTable {
  CurveLabel label;
  const KernelTable* table = nullptr;
};

/// Every table that has a curve's form, for one engine and NCCL, or for all if `engine` is empty.
std::vector<LabelledTable> tables_to_fit(const KernelDatabase& database, const std::string& engine);

std::vector<LabelledCurve> fit_database(const KernelDatabase& database, const std::string& engine,
                                        const Progress& progress = {});

}  // namespace servefit
