// Where the ranks of a group wait for each other, each on its own thread.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "base/error.h"

namespace servefit::exec {

class Meeting {
 public:
  explicit Meeting(std::size_t ranks) : ranks_(ranks) {}

  /// Returns when every rank has come as often as this one. Throws Unavailable after a minute.
  void meet() {
    std::unique_lock lock(mutex_);
    const std::size_t round = arrivals_++ / ranks_;
    const auto complete = [&] { return arrivals_ / ranks_ > round; };
    if (complete()) return moved_.notify_all();
    if (!moved_.wait_for(lock, std::chrono::seconds(60), complete)) {
      throw Unavailable(
          "all_reduce waited 60 s for another rank; every rank must run it, each on its own thread");
    }
  }

 private:
  std::size_t ranks_;
  std::mutex mutex_;
  std::condition_variable moved_;
  std::size_t arrivals_ = 0;
};

}  // namespace servefit::exec
