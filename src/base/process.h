// Child processes that cannot outlive their parent.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/files.h"

namespace servefit {

using Variables = std::vector<std::pair<std::string, std::string>>;

struct ProcessOptions {
  std::vector<std::string> arguments;  ///< the program, found on the child's PATH, first; no shell reads them
  Variables variables;                 ///< added to this process's environment; the last of a name wins
  fs::path folder;                     ///< empty: the current one
  fs::path output;                     ///< appended to; empty: a pipe, for read() and read_line()
  fs::path errors;                     ///< standard error, appended to; empty: with the output
  Seconds grace{5};                    ///< between SIGTERM and SIGKILL
};

struct ProcessEnd {
  int code = -1;  ///< -1 if a signal ended it
  int signal = 0;
  bool timed_out = false;
  Seconds elapsed;

  bool ok() const { return code == 0 && !timed_out; }
  /// "exited with status 3", "was ended by signal 9 (Killed)" or "timed out after 2 s".
  std::string describe() const;
};

/// A child in a process group of its own, with no standard input. The whole group ends with this object, or
/// when this process dies, by SIGKILL too. A descendant that moves to another group is out of reach.
class Process {
 public:
  /// Throws Unavailable if the program cannot be started.
  explicit Process(const ProcessOptions& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  int id() const { return child_; }

  /// Whatever output there is within `timeout`; empty if none.
  std::string read(Seconds timeout);
  /// The next line without its end, or nothing if none is complete within `timeout`. A line over 1 MiB
  /// comes in pieces.
  std::optional<std::string> read_line(Seconds timeout);
  /// Whether every byte of output has been handed out.
  bool output_ended() const { return pipe_ < 0 && unread_.empty(); }

  /// Nothing if the child still runs after `timeout`. Once it has ended, so has the rest of its group.
  /// It does not read the pipe, and a child blocks when that is full.
  std::optional<ProcessEnd> wait(Seconds timeout);
  /// SIGTERM to the group, and SIGKILL when the child has ended or the grace is over.
  ProcessEnd stop();

 private:
  using Clock = std::chrono::steady_clock;

  void start(const ProcessOptions& options);
  void fill(Clock::time_point deadline);
  bool reap(int flags);
  void release();

  Seconds grace_;
  Clock::time_point started_;
  int guard_ = -1;
  int lifeline_ = -1;
  int child_ = -1;
  int exit_notice_ = -1;
  int pipe_ = -1;
  std::string unread_;
  std::optional<ProcessEnd> end_;
};

/// Runs a child to its end or to `timeout`. `on_output` gets the output as it comes, and an empty piece at
/// least ten times a second. If it throws, the child is stopped.
ProcessEnd run_process(const ProcessOptions& options, Seconds timeout,
                       const std::function<void(std::string_view)>& on_output = {});

struct Captured {
  ProcessEnd end;
  std::string output;
  bool cut = false;  ///< the output was longer than the limit, and this is its start
};
Captured capture_process(const ProcessOptions& options, Seconds timeout, Bytes limit = mebibytes(16));

/// While one exists, SIGINT, SIGTERM and SIGHUP are noted instead of ending this process, so that a job can
/// stop in order. The old handlers come back after the last one, and a host that had its own, as Python has,
/// then gets the signal. One that was ignored stays so.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  /// The signal, or 0.
  static int received();
};

}  // namespace servefit
