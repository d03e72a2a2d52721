// Any bytes must give an InputError, or a table whose columns are whole.
#include <cstdlib>

#include "base/error.h"
#include "tables/parquet.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    const servefit::DataColumns table = servefit::parse_parquet({data, size}, "input");
    for (const servefit::DataColumn& column : table.columns) {
      if ((column.is_text ? column.codes.size() : column.numbers.size()) != table.rows) std::abort();
      for (const std::uint32_t code : column.codes) {
        if (code >= column.words.size()) std::abort();
      }
    }
  } catch (const servefit::InputError&) {
    return 0;
  }
  return 0;
}
