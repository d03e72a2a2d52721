#include "tables/archive.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <zip.h>

#include <array>
#include <memory>

#include "base/error.h"
#include "base/late_library.h"

namespace servefit {
namespace {

constexpr std::uint64_t kMaxEntryBytes = 256U << 20U;
constexpr std::uint64_t kMaxArchiveBytes = 16 * kMaxEntryBytes;

[[noreturn]] void bad_archive(std::string_view cause) {
  throw Unavailable(fmt::format("the downloaded wheel {}; try again, or another --release", cause));
}

std::string read_zip_entry(const LateLibrary& zip, zip_t* archive, const zip_stat_t& entry) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(
      SERVEFIT_LATE(zip, zip_fopen_index)(archive, entry.index, 0), SERVEFIT_LATE(zip, zip_fclose));
  std::string bytes(entry.size + 1, '\0');
  const auto read = SERVEFIT_LATE(zip, zip_fread);
  // The read past the end is the one that checks the CRC.
  if (!file || read(file.get(), bytes.data(), entry.size) != static_cast<zip_int64_t>(entry.size) ||
      read(file.get(), &bytes.back(), 1) != 0) {
    bad_archive("has a damaged entry");
  }
  bytes.pop_back();
  return bytes;
}

}  // namespace

std::string sha256_of(std::string_view bytes) {
  const LateLibrary crypto({"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.so"}, "OpenSSL");
  std::array<unsigned char, 32> digest{};
  if (SERVEFIT_LATE(crypto, EVP_Digest)(bytes.data(), bytes.size(), digest.data(), nullptr,
                                        SERVEFIT_LATE(crypto, EVP_sha256)(), nullptr) != 1) {
    throw Unavailable("OpenSSL could not compute a SHA-256; check its configuration");
  }
  std::string text;
  for (const unsigned char byte : digest) text += fmt::format("{:02x}", byte);
  return text;
}

void for_each_zip_entry(std::string_view archive, const std::function<void(const ZipEntry&)>& visit) {
  const LateLibrary zip({"libzip.so.4", "libzip.so.5", "libzip.so"}, "libzip");
  zip_source_t* source =
      SERVEFIT_LATE(zip, zip_source_buffer_create)(archive.data(), archive.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> opened(
      SERVEFIT_LATE(zip, zip_open_from_source)(source, ZIP_RDONLY, nullptr), SERVEFIT_LATE(zip, zip_discard));
  if (!opened) {
    SERVEFIT_LATE(zip, zip_source_free)(source);
    bad_archive("is not a zip file");
  }
  const zip_int64_t count = SERVEFIT_LATE(zip, zip_get_num_entries)(opened.get(), 0);
  std::uint64_t total = 0;
  for (zip_int64_t index = 0; index < count; ++index) {
    zip_stat_t entry{};
    if (SERVEFIT_LATE(zip, zip_stat_index)(opened.get(), index, 0, &entry) != 0)
      bad_archive("has a damaged entry");
    visit({entry.name, static_cast<double>(index + 1) / static_cast<double>(count), [&] {
             total += entry.size;
             if (entry.size > kMaxEntryBytes || total > kMaxArchiveBytes)
               bad_archive("expands past the limit of 256 MiB a file or 4 GiB in all");
             return read_zip_entry(zip, opened.get(), entry);
           }});
  }
}

}  // namespace servefit
