#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

namespace servefit {

/// A fixed number of values that knows the least, and takes a change in logarithmic time. Of equal values
/// the lowest index wins.
class MinTree {
 public:
  static constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

  MinTree(std::size_t size, std::int64_t value) : leaves_(std::bit_ceil(size)), nodes_(2 * leaves_) {
    for (std::size_t i = 0; i < leaves_; ++i) nodes_[leaves_ + i] = {i < size ? value : kNever, i};
    for (std::size_t node = leaves_ - 1; node > 0; --node) play(node);
  }

  std::int64_t least() const { return nodes_[1].value; }
  std::size_t least_index() const { return nodes_[1].index; }
  std::int64_t at(std::size_t index) const { return nodes_[leaves_ + index].value; }

  void set(std::size_t index, std::int64_t value) {
    if (at(index) == value) return;
    nodes_[leaves_ + index].value = value;
    for (std::size_t node = (leaves_ + index) / 2; node > 0; node /= 2) play(node);
  }

 private:
  struct Entry {
    std::int64_t value;
    std::size_t index;
  };

  void play(std::size_t node) {
    nodes_[node] =
        nodes_[2 * node + static_cast<std::size_t>(nodes_[2 * node + 1].value < nodes_[2 * node].value)];
  }

  std::size_t leaves_;
  std::vector<Entry> nodes_;
};

}  // namespace servefit
