#pragma once

#include "base/files.h"
#include "tables/columns.h"

namespace servefit {

/// Reads the columns that tables are priced from, out of Parquet or CSV.
DataColumns read_table_file(const fs::path& file);

}  // namespace servefit
