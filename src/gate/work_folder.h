#pragma once

#include "gate/git.h"

namespace servefit::gate {

/// A run's temporary folder: outside the repository, so that a build finds none of the user's files above its
/// own. Making one also clears away those that killed runs of this repository left.
class WorkFolder {
 public:
  WorkFolder(const Repository& repository, bool keep);
  WorkFolder(const WorkFolder&) = delete;
  WorkFolder& operator=(const WorkFolder&) = delete;
  ~WorkFolder();

  const fs::path& path() const { return path_; }

 private:
  const Repository& repository_;
  bool keep_;
  fs::path path_;
  int claim_ = -1;
};

}  // namespace servefit::gate
