// Work in progress on disk. It stands under a hidden name until it is whole, and goes on an error or a
// signal.
#pragma once

#include <csignal>

#include "base/files.h"

namespace servefit {

inline constexpr std::string_view kUnfinishedPrefix = ".servefit-";

/// A fresh hidden name in `folder`, or in the nearest folder above it that exists. Until it is discarded, a
/// stop signal removes what stands there.
fs::path claim_unfinished(fs::path folder);
/// Removes what is still under a claimed name, and ends the claim.
void discard_unfinished(const fs::path& path);

/// For a program's main(). SIGINT, SIGTERM and SIGHUP then remove unfinished work, say so, and end the
/// process by that signal. A closed pipe and a file size limit fail the write, and no longer end the process.
void end_cleanly_on_signals();
/// Whether end_cleanly_on_signals() installed this.
bool is_clean_ending(const struct sigaction& action);

/// Holds that ending back for a few quick steps that belong together. No claim may start or end among them.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  sigset_t before_{};
};

/// Collects the files of a folder, so that none takes its place before all are written.
class StagingFolder {
 public:
  /// It stands in `parent`, as for claim_unfinished(). Messages name `target`.
  StagingFolder(const fs::path& parent, fs::path target);
  StagingFolder(const StagingFolder&) = delete;
  StagingFolder& operator=(const StagingFolder&) = delete;
  ~StagingFolder() { discard_unfinished(path_); }

  const fs::path& path() const { return path_; }
  /// Throws Unavailable.
  void add(const fs::path& name, std::string_view bytes) const;

 private:
  fs::path target_;
  fs::path path_;
};

/// For a file or folder that could not be created: Unavailable if the disk is full, else InputError.
[[noreturn]] void cannot_create(const fs::path& path, int error_number);

}  // namespace servefit
