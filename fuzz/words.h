#pragma once

#include "base/files.h"

namespace servefit {

/// Feeds the small parsers. The file's first line names one, or any command's flag, and the rest is its text.
void read_words(const fs::path& file);

}  // namespace servefit
