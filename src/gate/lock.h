#pragma once

#include "gate/watch.h"

namespace servefit::gate {

/// A lock on a file, which the kernel frees when its holder dies.
class FileLock {
 public:
  enum class Mode : std::uint8_t { shared, exclusive };

  /// Waits, and notes that in the log. Throws StepEnd.
  FileLock(const fs::path& file, Mode mode, Seconds patience, Watch& watch, Log& log);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

 private:
  int descriptor_;
};

}  // namespace servefit::gate
