// Normalisation: persistence mode on, and both clocks locked at their maxima. Locks outlive the process, so
// what is about to change is first noted in a file, from which a later run undoes the changes of one that was
// killed.
#pragma once

#include "qualify/run/folder.h"

namespace servefit::qualify {

class ClockLock {
 public:
  /// Puts a request to this GPU's driver and waits for the answer.
  using Ask = std::function<Service::Answer(const Node& request)>;

  ClockLock(GpuRecord& gpu, const RunFolder& folder, Ask ask)
      : gpu_(gpu), folder_(folder), ask_(std::move(ask)) {}
  ClockLock(const ClockLock&) = delete;
  ClockLock& operator=(const ClockLock&) = delete;
  ~ClockLock();

  /// Returns a warning if a dead run had left changes.
  std::string undo_leftovers();
  /// Fills GpuRecord::changes.
  void apply();
  /// In reverse order. The file stays if anything cannot be restored.
  void restore();

 private:
  fs::path note_file() const;
  bool claim();
  bool must_undo(std::string_view what) const;
  void write_note() const;
  Change change(const std::string& what, Reading mhz, bool& maybe_changed);

  GpuRecord& gpu_;
  const RunFolder& folder_;
  Ask ask_;
  int claim_ = -1;
  std::vector<std::string> to_undo_;
};

}  // namespace servefit::qualify
