#include "cli/console.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "base/error.h"
#include "base/files.h"

namespace servefit {

TerminalStyle output_style() {
  TerminalStyle style;
  if (::isatty(STDOUT_FILENO) == 0) return style;
  style.colour = !environment("NO_COLOR") && environment("TERM") != "dumb";
  winsize window{};
  if (::ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) {
    style.width = std::clamp<int>(window.ws_col - 1, 40, 120);
  }
  return style;
}

void write_output(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    if (errno == EPIPE) {  // as after `head`: end quietly, as other programs do
      static_cast<void>(std::signal(SIGPIPE, SIG_DFL));
      static_cast<void>(std::raise(SIGPIPE));
    }
    throw Unavailable("cannot write the output: " + std::generic_category().message(errno));
  }
}

ProgressLine::~ProgressLine() {
  if (drawn_) static_cast<void>(std::fputs("\r\x1b[K", stderr));
}

void ProgressLine::show(std::string_view task, double done) {
  const std::lock_guard lock(guard_);
  const auto now = std::chrono::steady_clock::now();
  if (now < next_) return;
  next_ = now + std::chrono::milliseconds(100);
  if (::isatty(STDERR_FILENO) == 0) return;
  done = done > 0 ? std::min(done, 1.0) : 0;
  fmt::print(stderr, "\r\x1b[K{} [{:<24}] {:.0f}%", task,
             std::string(static_cast<std::size_t>(24 * done), '#'), 100 * done);
  drawn_ = true;
}

}  // namespace servefit
