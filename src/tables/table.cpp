// Rows form a tree with one level for each size, so a grid may be ragged or have holes. A query blends the
// two neighbours at each level. Kernel time is close to linear in each size alone, which makes that accurate.
//
// Each row also carries its ideal time, the roofline plus a launch, and this is blended in the same way. Past
// an edge the answer is blended time x ideal(query) / blended ideal, which keeps the edge's efficiency.
// Prefill attention is always corrected like this, since its work is quadratic in length.
//
// An attention table's edge can be all overhead, as at a large batch measured only for short lengths. There
// the further work is charged at no less than half the efficiency of the table's largest rows.
#include "tables/table.h"

#include <algorithm>
#include <bit>

#include "kernel/roofline.h"

namespace servefit {
namespace {

constexpr Seconds kIdealLaunch = microseconds(3);

using KeyedRow = std::pair<TableKey, const KernelRow*>;

/// Sorted by key, then best first. Only the best rank of each series is left.
std::vector<KeyedRow> ranked_rows(const std::vector<KernelRow>& rows) {
  std::vector<KeyedRow> keyed;
  keyed.reserve(rows.size());
  for (const KernelRow& row : rows) keyed.emplace_back(key_of(row.shape), &row);
  std::ranges::sort(keyed, [](const KeyedRow& a, const KeyedRow& b) {
    const auto [left, right] = std::ranges::mismatch(a.first.at, b.first.at);
    if (left != a.first.at.end()) return *left < *right;
    return std::tuple(a.second->source, !a.second->preferred, a.second) <
           std::tuple(b.second->source, !b.second->preferred, b.second);
  });
  auto kept = keyed.begin();
  for (auto begin = keyed.begin(); begin != keyed.end();) {
    const TableKey key = begin->first;
    const auto end =
        std::find_if(begin, keyed.end(), [&](const auto& row) { return !key.shares(row.first, key.series); });
    const auto best = std::ranges::min_element(begin, end, {}, [](const auto& row) {
                        return row.second->rank;
                      })->second->rank;
    for (; begin != end; ++begin) {
      if (begin->second->rank == best) *kept++ = *begin;
    }
  }
  keyed.erase(kept, keyed.end());
  return keyed;
}

std::size_t series_hash(const TableKey& key) {
  std::uint64_t hash = 0;
  for (std::size_t level = 0; level < key.series; ++level)
    hash = std::rotl(hash, 19) ^ std::bit_cast<std::uint64_t>(key.at[level]);
  return (hash ^ hash >> 32U) * 0x9E3779B97F4A7C15U >> 32U;
}

/// The last of `count` sorted values that is at most `wanted`, or the first. Its steps do not branch.
std::uint32_t last_at_most(const double* values, std::uint32_t first, std::uint32_t count, double wanted) {
  while (count > 1) {
    const std::uint32_t half = count / 2;
    first += values[first + half] <= wanted ? half : 0;
    count -= half;
  }
  return first;
}

}  // namespace

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

KernelTable::KernelTable(const Device& device, const std::vector<KernelRow>& rows, History history)
    : history_(std::move(history)) {
  TableKey last;
  std::vector<Series> series;
  for (const auto& [key, given] : ranked_rows(rows)) {
    levels_.resize(key.levels);
    std::size_t level = 0;
    while (!rows_.empty() && level < key.levels && key.at[level] == last.at[level]) ++level;
    last = key;
    if (level == key.levels) {
      ++history_.duplicates;
      continue;
    }
    if (level < key.series || series.empty()) {
      series.push_back({key, {static_cast<std::uint32_t>(levels_[key.series].at.size())}});
    }
    for (; level < key.levels; ++level) {
      levels_[level].at.push_back(key.at[level]);
      if (level + 1 < key.levels) levels_[level].children.push_back(levels_[level + 1].at.size());
    }
    series.back().loads.end = levels_[key.series].at.size();
    KernelRow& row = rows_.emplace_back(*given);
    const Seconds floor = roofline(device, row.shape);
    if (row.time < floor) {
      row.time = floor;
      row.state = KernelRow::State::raised;
      ++history_.raised;
    }
    points_.push_back({row.time.value, (floor + kIdealLaunch).value});
  }
  for (std::size_t level = 1; level < levels_.size(); ++level) {
    levels_[level - 1].children.push_back(levels_[level].at.size());
  }
  if (points_.empty()) return;
  index_series(series);
  large_size_slowdown_ = large_size_slowdown();
}

double KernelTable::large_size_slowdown() const {
  const double most = std::ranges::max(points_, {}, &Point::ideal).ideal;
  std::vector<double> slowdowns;
  for (const Point& point : points_) {
    if (point.ideal >= most / 16) slowdowns.push_back(point.time / point.ideal);
  }
  return median_of(std::move(slowdowns));
}

void KernelTable::index_series(const std::vector<Series>& all) {
  series_.resize(std::bit_ceil(3 * all.size()));
  for (const Series& series : all) {
    std::size_t place = series_hash(series.key);
    while (series_[place &= series_.size() - 1].loads.end > 0) ++place;
    series_[place] = series;
  }
}

inline KernelTable::Nodes KernelTable::find_series(const TableKey& key) const {
  for (std::size_t place = series_hash(key);; ++place) {
    const Series& series = series_[place & (series_.size() - 1)];
    bool same = true;
    for (std::size_t level = 0; level < key.series; ++level) same &= series.key.at[level] == key.at[level];
    if (same || series.loads.end == 0) return series.loads;
  }
}

/// What a query has found so far. Most grids are regular, so one branch's place at a level is a good guess
/// for the next branch's.
struct KernelTable::Walk {
  struct Place {
    std::uint32_t offset;
    double low;  ///< the sizes on either side of the wanted one
    double high;
    double share;
  };

  explicit Walk(const TableKey& wanted) : key(wanted) {}

  /// The node at or before the wanted size, and the share of the way to the next.
  [[gnu::always_inline]] std::pair<std::uint32_t, double> locate(std::size_t level, const double* at,
                                                                 Nodes nodes) {
    Place& place = places[level];
    std::uint32_t node = 0;
    if ((known >> level & 1U) != 0) {
      node = nodes.begin + place.offset;
      if (node + 1 < nodes.end && at[node] == place.low && at[node + 1] == place.high)
        return {node, place.share};
    }
    const double wanted = key.at[level];
    node = last_at_most(at, nodes.begin, nodes.end - nodes.begin, wanted);
    if (wanted < at[node] || node + 1 == nodes.end) {
      beyond = beyond || wanted != at[node];
      return {node, 0};
    }
    known |= 1U << level;
    place = {node - nodes.begin, at[node], at[node + 1], (wanted - at[node]) / (at[node + 1] - at[node])};
    return {node, place.share};
  }

  /// Adds one run of rows to the sum.
  [[gnu::always_inline]] void add(const KernelTable& table, Nodes rows, double weight) {
    const auto [row, share] = locate(key.levels - 1U, table.levels_.back().at.data(), rows);
    const Point& a = table.points_[row];
    const Point& b = table.points_[std::min(row + 1, rows.end - 1)];
    sum.time += weight * (a.time + share * (b.time - a.time));
    sum.ideal += weight * (a.ideal + share * (b.ideal - a.ideal));
  }

  const TableKey& key;
  Point sum;
  bool beyond = false;
  unsigned known = 0;  ///< a bit for each level whose place is set
  std::array<Place, TableKey::kLevels> places;
};

void KernelTable::blend(Walk& walk, std::size_t level, Nodes nodes, double weight) const {
  const std::size_t last = walk.key.levels - 1U;
  if (level == last) return walk.add(*this, nodes, weight);
  const auto [node, share] = walk.locate(level, levels_[level].at.data(), nodes);
  const std::uint32_t* children = &levels_[level].children[node];
  if (level + 1 == last) {
    walk.add(*this, {children[0], children[1]}, weight * (1 - share));
    if (share > 0) walk.add(*this, {children[1], children[2]}, weight * share);
  } else {
    blend(walk, level + 1, {children[0], children[1]}, weight * (1 - share));
    if (share > 0) blend(walk, level + 1, {children[1], children[2]}, weight * share);
  }
}

Seconds KernelTable::time_or_zero(const Device& device, const Shape& shape) const {
  const TableKey key = key_of(shape);
  if (key.levels != levels_.size()) return {};
  const auto* attention = std::get_if<Attention>(&shape);
  Walk walk(key);
  Nodes nodes = find_series(key);
  std::size_t level = key.series;
  if (nodes.end == 0) {
    nodes = {0, static_cast<std::uint32_t>(levels_.front().at.size())};
    for (level = 0; level < key.exact; ++level) {
      const Level& above = levels_[level];
      const std::uint32_t node =
          last_at_most(above.at.data(), nodes.begin, nodes.end - nodes.begin, key.at[level]);
      if (above.at[node] != key.at[level]) return {};
      nodes = {above.children[node], above.children[node + 1]};
    }
  }
  blend(walk, level, nodes, 1);
  const Point& point = walk.sum;
  const bool beyond = walk.beyond;
  if (!beyond && (attention == nullptr || attention->phase == Phase::decode)) return Seconds{point.time};
  if (attention == nullptr) {
    const Seconds floor = roofline(device, shape);
    return std::max(floor, (floor + kIdealLaunch) * (point.time / point.ideal));
  }
  Attention as_measured = *attention;
  as_measured.compute = as_measured.cache;
  const Seconds floor = roofline(device, as_measured);
  const double ideal = (floor + kIdealLaunch).value;
  const double time = point.time * (ideal / point.ideal);
  if (!beyond || ideal < point.ideal) return std::max(floor, Seconds{time});
  return std::max(floor,
                  Seconds{std::min(time, point.time + (ideal - point.ideal) * 2 * large_size_slowdown_)});
}

Seconds KernelTable::small_size_floor() const {
  if (points_.empty()) return {};
  const double least = std::ranges::min(points_, {}, &Point::ideal).ideal;
  std::vector<double> times;
  for (const Point& point : points_) {
    if (point.ideal <= 2 * least) times.push_back(point.time);
  }
  return Seconds{median_of(std::move(times))};
}

}  // namespace servefit
