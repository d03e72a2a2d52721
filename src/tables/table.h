// One variant's measured rows, indexed for interpolation.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tables/key.h"

namespace servefit {

/// The upper median. `values` must not be empty.
double median_of(std::vector<double> values);

/// Immutable once built, so any number of threads may read it.
class KernelTable {
 public:
  /// What happened to the files' rows on the way in.
  struct History {
    std::string version;   ///< of the first file that gave rows
    bool derived = false;  ///< from another table, by subtraction
    std::size_t duplicates = 0;
    std::size_t raised = 0;
    std::size_t replaced = 0;  ///< or dropped, where the other engine has no such shape
    Seconds floor;             ///< if rows were replaced: their small-size floor,
    Seconds peer_floor;        ///< that of the quickest other engine,
    std::string peer;          ///< and its name
  };

  /// Keeps the first row of each shape, and raises rows that beat the device's roofline.
  KernelTable(const Device& device, const std::vector<KernelRow>& rows, History history);

  /// Sorted by key.
  const std::vector<KernelRow>& rows() const { return rows_; }
  const History& history() const { return history_; }

  /// Exact at a row, linear between rows, and beyond the edge scaled by the roofline. Empty if no row matches
  /// the shape's exact levels.
  std::optional<Seconds> time_of(const Device& device, const Shape& shape) const {
    const Seconds time = time_or_zero(device, shape);
    return time.value > 0 ? std::optional(time) : std::nullopt;
  }

  /// The same with zero for empty, which is some 20 ns quicker to pass on.
  Seconds time_or_zero(const Device& device, const Shape& shape) const;

  /// The median time of the rows with the least work.
  Seconds small_size_floor() const;

 private:
  struct Point {
    double time = 0;
    double ideal = 0;  ///< the roofline and a launch
  };
  struct Level {
    std::vector<double> at;
    std::vector<std::uint32_t> children;  ///< where each node's children start, and then where the last's end
  };

  struct Nodes {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };
  /// Where the loads of one series start, in a hash table that spares the search of the levels above.
  struct Series {
    TableKey key;
    Nodes loads;
  };
  struct Walk;

  void index_series(const std::vector<Series>& all);
  double large_size_slowdown() const;
  Nodes find_series(const TableKey& key) const;
  void blend(Walk& walk, std::size_t level, Nodes nodes, double weight) const;

  std::vector<KernelRow> rows_;
  History history_;
  std::vector<Level> levels_;
  std::vector<Point> points_;
  std::vector<Series> series_;  ///< open addressing; a free place has no loads
  double large_size_slowdown_ = 1;
};

}  // namespace servefit
