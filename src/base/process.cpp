// The leader of each child's process group is a guard: a shell that waits on a pipe which only this process
// can write to, and kills its own group when the pipe closes. So no handler is needed to clean up, SIGKILL is
// covered, and the group's number cannot pass to a stranger before the guard is reaped.
#include "base/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstring>
#include <mutex>
#include <system_error>

#include "base/error.h"
#include "base/text.h"
#include "base/unfinished.h"

namespace servefit {
namespace {

using SteadyTime = std::chrono::steady_clock::time_point;

constexpr std::size_t kLongestLine = 1 << 20;

SteadyTime deadline_after(Seconds timeout) {
  const std::chrono::duration<double> span(std::clamp(timeout.value, 0.0, 1e9));
  return std::chrono::steady_clock::now() + std::chrono::duration_cast<std::chrono::nanoseconds>(span);
}

Seconds time_until(SteadyTime when) {
  return Seconds{std::chrono::duration<double>(when - std::chrono::steady_clock::now()).count()};
}

// Returns at the deadline, when the child ends or the pipe has something, or sooner.
void await_event(int exit_notice, int pipe, SteadyTime deadline) {
  const double longest_ms = exit_notice < 0 ? 1 : 1000;  // before Linux 5.3 an end is polled for
  std::array<pollfd, 2> events = {{{exit_notice, POLLIN, 0}, {pipe, POLLIN, 0}}};
  ::poll(events.data(), events.size(),
         static_cast<int>(std::ceil(std::clamp(to_ms(time_until(deadline)), 0.0, longest_ms))));
}

void close_descriptor(int& descriptor) {
  if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
}

[[noreturn]] void cannot_start(std::string_view program, std::string_view cause) {
  throw Unavailable(fmt::format("cannot start {}: {}", quote(program), cause));
}

// The far end of a pipe, or a log: closed here once the child has it.
struct Lent {
  int descriptor = -1;
  Lent() = default;
  Lent(const Lent&) = delete;
  Lent& operator=(const Lent&) = delete;
  ~Lent() { close_descriptor(descriptor); }

  void open(const fs::path& file, int flags) {
    descriptor = ::open(file.c_str(), flags | O_CLOEXEC, 0666);
    if (descriptor < 0)
      throw Unavailable(
          fmt::format("{}: cannot open: {}", file.string(), std::generic_category().message(errno)));
  }
  /// Keeps end `lent` (0 reads, 1 writes) and returns the other.
  int pipe(std::size_t lent) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0)
      throw Unavailable("cannot make a pipe: " + std::generic_category().message(errno));
    descriptor = ends[lent];
    return ends[1 - lent];
  }
};

std::vector<std::string> child_environment(const Variables& added) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const auto& [name, value] : added) {
    const std::string start = name + "=";
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(start); });
    entries.push_back(start + value);
  }
  return entries;
}

std::string program_file(const ProcessOptions& options) {
  const std::string& name = options.arguments.front();
  if (name.find('/') != std::string::npos) return name;
  std::string path = environment("PATH").value_or("/usr/bin:/bin");
  for (const auto& [variable, value] : options.variables) {
    if (variable == "PATH") path = value;
  }
  for (const std::string_view folder : split(path, ':')) {
    const fs::path file = fs::path(folder.empty() ? "." : folder) / name;
    const fs::path from_here = options.folder / file;
    if (std::error_code absent;
        ::access(from_here.c_str(), X_OK) == 0 && !fs::is_directory(from_here, absent))
      return file;
  }
  cannot_start(name, "it is not on PATH; install it or give its path");
}

std::vector<char*> c_strings(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// `group` 0 starts a new one.
int spawn_in_group(int group, const std::string& file, std::vector<std::string> arguments,
                   std::vector<std::string> variables, const fs::path& folder, std::array<int, 3> streams) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < 3; ++i) posix_spawn_file_actions_adddup2(&actions, streams[i], i);
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);  // Python ignores SIGPIPE, and that is inherited
  posix_spawnattr_setpgroup(&attributes, group);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t id = -1;
  const int fault = ::posix_spawn(&id, file.c_str(), &actions, &attributes, c_strings(arguments).data(),
                                  c_strings(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (fault != 0) cannot_start(arguments.front(), std::generic_category().message(fault));
  return id;
}

constexpr std::array<int, 3> kStopSignals = {SIGINT, SIGTERM, SIGHUP};
// NOLINTBEGIN(*-avoid-non-const-global-variables): signal handlers belong to the process
std::atomic<int> stop_signal;
std::mutex stop_guard;
int stop_watchers = 0;
std::array<struct sigaction, kStopSignals.size()> earlier_handlers;
// NOLINTEND(*-avoid-non-const-global-variables)

}  // namespace

std::string ProcessEnd::describe() const {
  if (timed_out) return "timed out after " + format_time(elapsed);
  if (signal != 0) return fmt::format("was ended by signal {} ({})", signal, ::strsignal(signal));
  return code < 0 ? "ended with an unknown status" : fmt::format("exited with status {}", code);
}

Process::Process(const ProcessOptions& options) : grace_(options.grace) {
  try {
    start(options);
  } catch (...) {
    release();
    throw;
  }
}

void Process::start(const ProcessOptions& options) {
  if (options.arguments.empty()) cannot_start("", "the command is empty");
  if (std::error_code absent; !options.folder.empty() && !fs::is_directory(options.folder, absent))
    cannot_start(options.arguments.front(), "there is no folder " + options.folder.string());
  const std::string file = program_file(options);
  Lent nothing;
  Lent watched;
  Lent output;
  Lent errors;
  nothing.open("/dev/null", O_RDWR);
  lifeline_ = watched.pipe(0);
  if (options.output.empty()) {
    pipe_ = output.pipe(1);
    ::fcntl(pipe_, F_SETFL, O_NONBLOCK);
  } else {
    output.open(options.output, O_WRONLY | O_CREAT | O_APPEND);
  }
  if (!options.errors.empty()) errors.open(options.errors, O_WRONLY | O_CREAT | O_APPEND);
  guard_ = spawn_in_group(0, "/bin/sh", {"sh", "-c", "trap '' HUP INT TERM; read line; kill -s KILL 0"}, {},
                          {}, {watched.descriptor, nothing.descriptor, nothing.descriptor});
  std::vector<std::string> variables = child_environment(options.variables);
  started_ = Clock::now();
  child_ = spawn_in_group(guard_, file, options.arguments, std::move(variables), options.folder,
                          {nothing.descriptor, output.descriptor,
                           options.errors.empty() ? output.descriptor : errors.descriptor});
#ifdef SYS_pidfd_open
  exit_notice_ = static_cast<int>(::syscall(SYS_pidfd_open, child_, 0));
#endif
}

Process::~Process() {
  stop();
  release();
}

void Process::release() {
  close_descriptor(lifeline_);
  close_descriptor(exit_notice_);
  close_descriptor(pipe_);
  if (guard_ < 0) return;
  ::kill(-guard_, SIGKILL);
  while (::waitpid(guard_, nullptr, 0) < 0 && errno == EINTR) continue;
}

bool Process::reap(int flags) {
  if (end_) return true;
  int status = 0;
  const int found = ::waitpid(child_, &status, flags);
  if (found == 0 || (found < 0 && errno == EINTR)) return false;
  end_ = ProcessEnd{.code = found > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : -1,
                    .signal = found > 0 && WIFSIGNALED(status) ? WTERMSIG(status) : 0,
                    .elapsed = -1 * time_until(started_)};
  ::kill(-guard_, SIGKILL);
  return true;
}

// Returns with more output, at the deadline, or when the output or the child ends.
void Process::fill(Clock::time_point deadline) {
  while (pipe_ >= 0) {
    const bool ended = reap(WNOHANG);
    std::array<char, 1 << 16> block;  // NOLINT(*-member-init): filled by read
    const auto got = ::read(pipe_, block.data(), block.size());
    if (got > 0) {
      unread_.append(block.data(), static_cast<std::size_t>(got));
      return;
    }
    // A descendant that left the group may hold the pipe open for ever.
    if (got == 0 || ended) close_descriptor(pipe_);
    if (pipe_ < 0 || Clock::now() >= deadline) return;
    await_event(exit_notice_, pipe_, deadline);
  }
}

std::string Process::read(Seconds timeout) {
  if (unread_.empty()) fill(deadline_after(timeout));
  return std::exchange(unread_, "");
}

std::optional<std::string> Process::read_line(Seconds timeout) {
  const Clock::time_point deadline = deadline_after(timeout);
  std::size_t end = unread_.find('\n');
  while (end == std::string::npos && pipe_ >= 0 && unread_.size() < kLongestLine) {
    const std::size_t seen = unread_.size();
    fill(deadline);
    if (unread_.size() == seen && pipe_ >= 0) return {};
    end = unread_.find('\n', seen);
  }
  if (unread_.empty()) return {};
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end == std::string::npos ? end : end + 1);
  if (line.ends_with('\r')) line.pop_back();
  return line;
}

std::optional<ProcessEnd> Process::wait(Seconds timeout) {
  const Clock::time_point deadline = deadline_after(timeout);
  while (!reap(WNOHANG) && Clock::now() < deadline) await_event(exit_notice_, -1, deadline);
  return end_;
}

ProcessEnd Process::stop() {
  if (!reap(WNOHANG)) {
    ::kill(-guard_, SIGTERM);
    const bool leads = ::getpgid(child_) == child_;  // `timeout` and `setsid` start a group of their own
    if (leads) ::kill(-child_, SIGTERM);
    if (!wait(grace_)) ::kill(leads ? -child_ : child_, SIGKILL);
    while (!reap(0)) continue;
  }
  return end_.value_or(ProcessEnd{});
}

ProcessEnd run_process(const ProcessOptions& options, Seconds timeout,
                       const std::function<void(std::string_view)>& on_output) {
  Process child(options);
  const SteadyTime deadline = deadline_after(timeout);
  bool timed_out = false;
  while (true) {
    const Seconds slice = std::min(time_until(deadline), milliseconds(100));
    if (child.output_ended() && child.wait(slice)) break;
    const std::string piece = child.read(slice);
    if (on_output) on_output(piece);
    if (time_until(deadline).value > 0 || child.wait(Seconds{0})) continue;
    timed_out = true;
    child.stop();
  }
  ProcessEnd end = child.stop();
  end.timed_out = timed_out;
  return end;
}

Captured capture_process(const ProcessOptions& options, Seconds timeout, Bytes limit) {
  Captured captured;
  captured.end = run_process(options, timeout, [&](std::string_view piece) {
    const std::size_t room = static_cast<std::size_t>(limit.value) - captured.output.size();
    captured.cut = captured.cut || piece.size() > room;
    captured.output += piece.substr(0, room);
  });
  return captured;
}

StopSignals::StopSignals() {
  const std::lock_guard lock(stop_guard);
  if (stop_watchers++ > 0) return;
  struct sigaction note {};
  note.sa_handler = [](int number) { stop_signal = number; };
  note.sa_flags = SA_RESTART;
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    ::sigaction(kStopSignals[i], nullptr, &earlier_handlers[i]);
    if (earlier_handlers[i].sa_handler != SIG_IGN) ::sigaction(kStopSignals[i], &note, nullptr);
  }
}

StopSignals::~StopSignals() {
  const std::lock_guard lock(stop_guard);
  if (--stop_watchers > 0) return;
  const int noted = stop_signal.exchange(0);
  for (std::size_t i = 0; i < kStopSignals.size(); ++i) {
    ::sigaction(kStopSignals[i], &earlier_handlers[i], nullptr);
    if (noted == kStopSignals[i] && earlier_handlers[i].sa_handler != SIG_DFL &&
        !is_clean_ending(earlier_handlers[i]))
      static_cast<void>(::raise(noted));
  }
}

int StopSignals::received() { return stop_signal; }

}  // namespace servefit
