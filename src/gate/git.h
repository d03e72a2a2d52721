#pragma once

#include "gate/watch.h"

namespace servefit::gate {

/// The user's repository. Its objects may grow, but its branches, index and files stay as they are. A ref
/// that cannot be had throws InputError, and nothing stands in for it.
class Repository {
 public:
  /// The one that holds `folder`.
  Repository(const fs::path& folder, Watch& watch);

  const fs::path& root() const { return root_; }
  /// Its .git, which all its worktrees share.
  const fs::path& store() const { return store_; }

  /// The commit of a ref: here if it is, else from the remote, deepening a shallow clone if need be.
  std::string resolve(const std::string& ref, const std::string& remote) const;
  /// The commit that the remote has for it now.
  std::string fetch(const std::string& ref, const std::string& remote) const;
  /// A branch's newest commit: the remote's if there is such a remote. An empty name is the default branch.
  std::string tip(const std::string& branch, const std::string& remote) const;
  std::vector<std::string> parents(const std::string& commit) const;
  /// Merges in `scratch`, which must not exist. The same two commits always give the same one.
  std::string merge(const std::string& target, const std::string& head, const std::string& remote,
                    const fs::path& scratch) const;

  /// A fresh checkout with its submodules. Throws Unavailable.
  void check_out(const std::string& commit, const fs::path& folder) const;
  void remove_checkout(const fs::path& folder) const;

 private:
  Captured git(std::vector<std::string> arguments, const fs::path& folder = {}) const;
  std::optional<std::string> find(const std::string& ref) const;
  bool has_remote(const std::string& remote) const;
  bool deepen(const std::string& remote) const;

  fs::path root_;
  fs::path store_;
  Watch& watch_;
};

}  // namespace servefit::gate
