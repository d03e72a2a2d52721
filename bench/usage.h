#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "base/error.h"

namespace servefit {

struct Usage {
  double wall_ms = 0;
  double cpu_ms = 0;
  double peak_mib = 0;
};

inline double elapsed_ms(timeval time) {
  return static_cast<double>(time.tv_sec) * 1e3 + static_cast<double>(time.tv_usec) / 1e3;
}

/// Runs a program with its output discarded. Throws unless it exits with status 0.
inline Usage usage_of(std::vector<std::string> words) {
  std::vector<char*> arguments(words.size() + 1);
  std::transform(words.begin(), words.end(), arguments.begin(),
                 [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_WRONLY, 0);
  }
  pid_t child = 0;
  int status = -1;
  rusage used{};
  const auto start = std::chrono::steady_clock::now();
  if (posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ) == 0) {
    wait4(child, &status, 0, &used);
  }
  const std::chrono::duration<double, std::milli> wall = std::chrono::steady_clock::now() - start;
  posix_spawn_file_actions_destroy(&actions);
  if (status != 0) {
    std::string message = "this did not exit with status 0:";
    for (const std::string& word : words) message += " " + word;
    throw Error(message);
  }
  return {wall.count(), elapsed_ms(used.ru_utime) + elapsed_ms(used.ru_stime),
          static_cast<double>(used.ru_maxrss) / 1024};
}

}  // namespace servefit
