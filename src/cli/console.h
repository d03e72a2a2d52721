#pragma once

#include <chrono>
#include <mutex>
#include <string_view>

#include "page/page.h"

namespace servefit {

/// Width and colour for standard output.
TerminalStyle output_style();

/// Throws Unavailable if standard output cannot take it all.
void write_output(std::string_view text);

/// One line of progress on standard error, if that is a terminal and the job is not over at once.
class ProgressLine {
 public:
  ~ProgressLine();
  void show(std::string_view task, double done);

 private:
  std::mutex guard_;
  std::chrono::steady_clock::time_point next_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(400);
  bool drawn_ = false;
};

}  // namespace servefit
