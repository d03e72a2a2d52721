// A folder's claim is a file that names the repository. Its run locks it before writing the name, and the
// kernel frees the lock however the run ends. A folder that is to be kept has no claim.
#include "gate/work_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"

namespace servefit::gate {
namespace {

constexpr std::string_view kWorkPrefix = "servefit-gate-";
constexpr const char* kClaimFile = "claim";

void remove_work_folder(const fs::path& folder, const Repository& repository) {
  std::error_code ignored;
  try {
    for (const char* checkout : {"merge", "baseline/source", "candidate/source"}) {
      if (fs::exists(folder / checkout, ignored)) repository.remove_checkout(folder / checkout);
    }
  } catch (const Unavailable&) {  // git prunes a worktree whose folder has gone
  }
  fs::remove_all(folder, ignored);
}

void remove_if_abandoned(const fs::path& folder, const Repository& repository) {
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != ::geteuid())
    return;
  const int claim = ::open((folder / kClaimFile).c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  if (claim < 0) return;
  const std::string own = repository.store();
  std::string named(own.size() + 1, '\0');
  const bool ours = ::read(claim, named.data(), named.size()) == std::ssize(own) && named.starts_with(own);
  if (ours && ::flock(claim, LOCK_EX | LOCK_NB) == 0) remove_work_folder(folder, repository);
  ::close(claim);
}

}  // namespace

WorkFolder::WorkFolder(const Repository& repository, bool keep) : repository_(repository), keep_(keep) {
  std::error_code unlisted;
  const fs::path parent = fs::canonical(fs::temp_directory_path(unlisted), unlisted);
  if (unlisted) throw Unavailable("there is no temporary folder for the checkouts; set TMPDIR to one");
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, unlisted)) {
    if (entry.path().filename().string().starts_with(kWorkPrefix))
      remove_if_abandoned(entry.path(), repository);
  }
  std::string pattern = (parent / kWorkPrefix).string() + "XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw Unavailable("cannot make " + pattern + "; set TMPDIR");
  path_ = pattern;
  if (keep_) return;
  claim_ = ::open((path_ / kClaimFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  const std::string own = repository.store();
  // Without a claim, the folder is merely never taken for abandoned.
  if (claim_ >= 0 && ::flock(claim_, LOCK_EX) == 0) std::ignore = ::write(claim_, own.data(), own.size());
}

WorkFolder::~WorkFolder() {
  if (!keep_) remove_work_folder(path_, repository_);
  if (claim_ >= 0) ::close(claim_);
}

}  // namespace servefit::gate
