#include "gate/lock.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "base/text.h"

namespace servefit::gate {
namespace {

// Other users must be able to lock it, and Linux refuses O_CREAT on another's file in /tmp.
int open_lock_file(const fs::path& file) {
  std::error_code ignored;
  fs::create_directories(file.parent_path(), ignored);
  int descriptor = ::open(file.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor >= 0) ::fchmod(descriptor, 0666);
  if (descriptor < 0 && errno == EEXIST) descriptor = ::open(file.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW);
  return descriptor;
}

[[noreturn]] void cannot_lock(const fs::path& file) {
  throw StepEnd{StepState::error, fmt::format("cannot lock {}: {}; choose another folder under `locks`",
                                              file.string(), std::generic_category().message(errno))};
}

}  // namespace

FileLock::FileLock(const fs::path& file, Mode mode, Seconds patience, Watch& watch, Log& log)
    : descriptor_(open_lock_file(file)) {
  if (descriptor_ < 0) cannot_lock(file);
  try {
    const Stopwatch clock;
    bool waited = false;
    while (::flock(descriptor_, (mode == Mode::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK && errno != EINTR) cannot_lock(file);
      if (!std::exchange(waited, true)) log.note("waiting for the lock " + file.string());
      watch.check();
      if (clock.elapsed() > patience) {
        throw StepEnd{StepState::timed_out,
                      fmt::format("another run still held {} after {}; raise `wait` under `locks`",
                                  file.string(), format_time(patience))};
      }
      ::usleep(20'000);
    }
    log.note(fmt::format("took the lock {} after {}", file.string(), format_time(clock.elapsed())), waited);
  } catch (...) {
    ::close(descriptor_);
    throw;
  }
}

FileLock::~FileLock() { ::close(descriptor_); }

}  // namespace servefit::gate
