// The handler runs on any thread, so it makes only system calls, and reads the claims under a spin lock. A
// thread that holds the lock has the stop signals blocked, so the handler never waits for its own thread.
#include "base/unfinished.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <set>
#include <tuple>

#include "base/error.h"

namespace servefit {
namespace {

// NOLINTBEGIN(*-avoid-non-const-global-variables): signal handlers belong to the process
std::atomic_flag claims_locked;
std::set<std::string>* claimed_paths = nullptr;  // never freed, since a signal may come during exit
// NOLINTEND(*-avoid-non-const-global-variables)

sigset_t ending_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, number);
  return signals;
}

void lock_claims() {
  while (claims_locked.test_and_set(std::memory_order_acquire)) ::sched_yield();
}

// fs::remove_all, without allocating.
void remove_tree(int parent, const char* name) {
  if (::unlinkat(parent, name, 0) == 0 || errno == ENOENT) return;
  const int folder = ::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 2048> block{};
  while (true) {
    const auto size = ::syscall(SYS_getdents64, folder, block.data(), block.size() - sizeof(dirent64));
    if (size <= 0) break;
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(block.data() + at);
      if (const std::string_view own = entry->d_name; own != "." && own != "..")
        remove_tree(folder, entry->d_name);
      at += entry->d_reclen;
    }
  }
  ::close(folder);
  ::unlinkat(parent, name, AT_REMOVEDIR);
}

void end_by_signal(int number) {
  // Taken for good, so that no other thread starts a file. Its holder may be waiting for an allocator's lock
  // that this thread holds, so the wait has an end.
  bool locked = false;
  for (int tries = 0; !locked && tries < 5000; ++tries) {
    locked = !claims_locked.test_and_set(std::memory_order_acquire);
    if (!locked) ::poll(nullptr, 0, 1);
  }
  if (locked && claimed_paths != nullptr) {
    for (const std::string& path : *claimed_paths) remove_tree(AT_FDCWD, path.c_str());
  }
  static_cast<void>(std::signal(number, SIG_DFL));
  sigset_t own;
  sigemptyset(&own);
  sigaddset(&own, number);
  ::pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  std::string_view message = "\r\x1b[Kservefit: stopped by a signal; no file is left half-written\n";
  if (::isatty(STDERR_FILENO) == 0) message.remove_prefix(4);
  pollfd room{STDERR_FILENO, POLLOUT, 0};  // it may be a full pipe that nobody reads
  if (::poll(&room, 1, 500) > 0) std::ignore = ::write(STDERR_FILENO, message.data(), message.size());
  static_cast<void>(::raise(number));
  ::_exit(128 + number);  // a container's first process does not die of its own signal
}

}  // namespace

Uninterrupted::Uninterrupted() {
  const sigset_t signals = ending_signals();
  ::pthread_sigmask(SIG_BLOCK, &signals, &before_);
  lock_claims();
}

Uninterrupted::~Uninterrupted() {
  claims_locked.clear(std::memory_order_release);
  ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

fs::path claim_unfinished(fs::path folder) {
  static std::atomic<int> serial;
  for (std::error_code ignored; folder.has_relative_path() && !fs::exists(folder, ignored);)
    folder = folder.parent_path();
  // Processes in containers that share a folder often have one id.
  fs::path path =
      folder / fmt::format("{}{}-{:x}-{}.tmp", kUnfinishedPrefix, ::getpid(),
                           fs::file_time_type::clock::now().time_since_epoch().count() & 0xFFFFFFFF,
                           serial++);
  const Uninterrupted held;
  if (claimed_paths == nullptr) claimed_paths = new std::set<std::string>;
  claimed_paths->insert(path);
  return path;
}

void discard_unfinished(const fs::path& path) {
  remove_tree(AT_FDCWD, path.c_str());
  const Uninterrupted held;
  claimed_paths->erase(path.native());
}

void end_cleanly_on_signals() {
  struct sigaction action {};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*number*/) {};  // unlike SIG_IGN, it is not passed on to other programs
  for (const int number : {SIGPIPE, SIGXFSZ}) ::sigaction(number, &action, nullptr);
  action.sa_handler = end_by_signal;
  action.sa_mask = ending_signals();
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction earlier {};
    ::sigaction(number, nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) ::sigaction(number, &action, nullptr);  // as under nohup
  }
}

bool is_clean_ending(const struct sigaction& action) { return action.sa_handler == end_by_signal; }

StagingFolder::StagingFolder(const fs::path& parent, fs::path target)
    : target_(std::move(target)), path_(claim_unfinished(parent)) {
  if (::mkdir(path_.c_str(), 0777) == 0) return;
  const int cause = errno;
  discard_unfinished(path_);
  cannot_create(target_, cause);
}

void StagingFolder::add(const fs::path& name, std::string_view bytes) const {
  try {
    write_file(path_ / name, bytes);
  } catch (const Error& error) {
    std::string message = error.what();
    if (message.starts_with(path_.native())) message.replace(0, path_.native().size(), target_);
    throw Unavailable(message);
  }
}

void cannot_create(const fs::path& path, int error_number) {
  const std::string start =
      fmt::format("{}: cannot write: {}; ", path.string(), std::generic_category().message(error_number));
  if (error_number == ENOSPC || error_number == EDQUOT) throw Unavailable(start + "make room");
  throw InputError(start + "choose another path");
}

}  // namespace servefit
