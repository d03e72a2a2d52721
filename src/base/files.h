#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"

namespace servefit {

namespace fs = std::filesystem;

/// The whole of a file or pipe. Throws InputError if it is missing, a folder, or larger than `limit`.
std::string read_bytes(const fs::path& file, Bytes limit);

/// read_bytes, then decode_text.
std::string read_text(const fs::path& file, Bytes limit);

/// Writes beside its target and renames on commit(), so that a failure leaves the old file as it was.
/// A target that is a pipe or a device is written directly.
class AtomicFile {
 public:
  explicit AtomicFile(const fs::path& target);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  void commit();

 private:
  void flush();
  [[noreturn]] void fail() const;

  fs::path target_;
  fs::path temporary_;
  std::string buffer_;
  int descriptor_ = -1;
};

void write_file(const fs::path& file, std::string_view bytes);

/// An environment variable that is set and not empty.
std::optional<std::string> environment(const char* name);

/// $SERVEFIT_CACHE, else $XDG_CACHE_HOME/servefit, else ~/.cache/servefit. It may not exist yet.
fs::path cache_folder();

}  // namespace servefit
