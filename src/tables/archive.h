// Checksums and zip files. libcrypto and libzip are loaded on first use, to keep them out of every other
// command's start-up. Both functions throw Unavailable.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace servefit {

/// In lower-case hexadecimal.
std::string sha256_of(std::string_view bytes);

struct ZipEntry {
  std::string_view name;
  double done = 0;  ///< the share of the entries up to this one
  std::function<std::string()> read;
};

/// An entry may expand to 256 MiB, and all that are read to 4 GiB.
void for_each_zip_entry(std::string_view archive, const std::function<void(const ZipEntry&)>& visit);

}  // namespace servefit
