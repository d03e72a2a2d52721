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
    for (std::size_t node = leaves_ - 1; node > 0; --node) nodes_[node] = nodes_[2 * node];
  }

  std::int64_t least() const { return nodes_[1].value; }
  std::size_t least_index() const { return nodes_[1].index; }
  std::int64_t at(std::size_t index) const { return nodes_[leaves_ + index].value; }

  void set(std::size_t index, std::int64_t value) {
    Entry winner{value, index};
    for (std::size_t node = leaves_ + index; winner != nodes_[node]; node /= 2) {
      nodes_[node] = winner;
      if (node == 1) break;
      const Entry& rival = nodes_[node ^ 1];
      // A rival on the left also wins a tie. Masks in place of a branch, which could not be predicted.
      const std::int64_t loses = rival.value - static_cast<std::int64_t>(node & 1) < winner.value ? -1 : 0;
      winner.value ^= (winner.value ^ rival.value) & loses;
      winner.index ^= (winner.index ^ rival.index) & static_cast<std::size_t>(loses);
    }
  }

 private:
  struct Entry {
    std::int64_t value;
    std::size_t index;
    bool operator==(const Entry&) const = default;
  };

  std::size_t leaves_;
  std::vector<Entry> nodes_;
};

}  // namespace servefit
