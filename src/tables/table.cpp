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

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "kernel/roofline.h"

namespace servefit {
namespace {

constexpr Seconds kIdealLaunch = microseconds(3);
constexpr std::size_t kInterpolatedLevels = 5;

struct KeyOf {
  template <class... Sizes>
  static TableKey make(std::uint8_t exact, std::uint8_t series, Sizes... sizes) {
    return {{static_cast<double>(sizes)...}, exact, series, sizeof...(sizes)};
  }
  static double whole(double count) { return std::max(1.0, count); }

  TableKey operator()(const Gemm& s) const {
    if (is_batched(s)) return make(2, 3, s.n, s.k, s.groups, whole(s.m));
    return make(0, 2, s.n * s.groups, s.k, whole(s.m));
  }
  TableKey operator()(const Experts& s) const {
    return make(7, 7, s.gated, s.hidden, s.width, s.experts, s.top_k, s.tp, s.ep, whole(s.tokens));
  }
  TableKey operator()(const Attention& s) const {
    const double group = 1.0 * s.heads / s.kv_heads;
    const double queries = whole(s.queries);
    const bool sparse = s.kind == AttentionKind::sparse_mla;
    const std::int64_t window = sparse ? 0 : s.window;
    const int dims = s.key_dim + s.value_dim;
    if (s.phase == Phase::decode && s.kind != AttentionKind::encoder) {
      return make(2, 4, dims, window, s.kv_heads, group * queries, whole(s.sequences), s.cached + queries);
    }
    if (sparse || s.kind == AttentionKind::indexer) {
      return make(2, 4, dims, window, s.kv_heads, group, whole(s.sequences), queries, s.cached);
    }
    return make(2, 4, dims, window, s.kv_heads, group, whole(s.sequences), s.cached + queries);
  }
  TableKey operator()(const Scan& s) const {
    return make(2, 4, s.key_dim, s.value_dim, s.heads, s.key_heads, whole(s.tokens));
  }
  TableKey operator()(const Elementwise& s) const { return make(0, 0, s.traffic.value); }
  TableKey operator()(const Collective& s) const { return make(1, 1, s.gpus, s.size.value); }
  TableKey operator()(const ExpertExchange& s) const {
    return make(1, 4, s.gpus, s.top_k, s.hidden, s.experts, whole(s.tokens));
  }
  TableKey operator()(const Copy& s) const { return make(1, 1, s.span, s.size.value); }
};

struct ShapeText {
  std::string operator()(const Gemm& s) const {
    return fmt::format("m {}, n {}, k {}", s.m, s.n, s.k) +
           (s.groups > 1 ? fmt::format(", {} groups", s.groups) : "");
  }
  std::string operator()(const Experts& s) const {
    return fmt::format("{} tokens, hidden {}, width {}, {} of {} experts, tp {}, ep {}", s.tokens, s.hidden,
                       s.width, s.top_k, s.experts, s.tp, s.ep);
  }
  std::string operator()(const Attention& s) const {
    return fmt::format("batch {}, {} new and {} cached tokens, {} heads of {}, {} KV heads", s.sequences,
                       s.queries, s.cached, s.heads, s.key_dim, s.kv_heads) +
           (s.window > 0 ? fmt::format(", window {}", s.window) : "");
  }
  std::string operator()(const Scan& s) const {
    return fmt::format("{} tokens, {} heads of {} x {}", s.tokens, s.heads, s.key_dim, s.value_dim);
  }
  std::string operator()(const Elementwise& s) const { return fmt::format("{} bytes", s.traffic.value); }
  std::string operator()(const Collective& s) const {
    return fmt::format("{} bytes, {} GPUs", s.size.value, s.gpus);
  }
  std::string operator()(const ExpertExchange& s) const {
    return fmt::format("{} tokens, hidden {}, {} of {} experts, {} GPUs", s.tokens, s.hidden, s.top_k,
                       s.experts, s.gpus);
  }
  std::string operator()(const Copy& s) const {
    return fmt::format("{} bytes across {} GPUs", s.size.value, s.span);
  }
};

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

TableKey key_of(const Shape& shape) { return std::visit(KeyOf{}, shape); }

std::vector<RowRun> runs_of(RowRun rows, std::size_t levels) {
  std::vector<RowRun> runs;
  while (!rows.empty()) {
    const TableKey key = key_of(rows.front().shape);
    const auto end = std::ranges::find_if(
        rows, [&](const KernelRow& row) { return !key.shares(key_of(row.shape), levels); });
    runs.emplace_back(rows.begin(), end);
    rows = {end, rows.end()};
  }
  return runs;
}

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::string describe(const Shape& shape) { return std::visit(ShapeText{}, shape); }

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

KernelTable::Nodes KernelTable::find_series(const TableKey& key) const {
  for (std::size_t place = series_hash(key);; ++place) {
    const Series& series = series_[place & (series_.size() - 1)];
    if (series.loads.end == 0 || key.shares(series.key, key.series)) return series.loads;
  }
}

/// What a query has found so far. Most grids are regular, so one branch's place at a level is a good guess
/// for the next branch's.
struct KernelTable::Walk {
  struct Place {
    std::uint32_t offset = 0;
    double low = -1;  ///< the sizes on either side of the wanted one
    double high = -1;
    double share = 0;
  };

  /// The node at or before the wanted size, and the share of the way to the next.
  [[gnu::always_inline]] std::pair<std::uint32_t, double> locate(std::size_t level, const double* at,
                                                                 Nodes nodes) {
    Place& place = places[key.levels - 1 - level];
    std::uint32_t node = nodes.begin + place.offset;
    if (node + 1 < nodes.end && at[node] == place.low && at[node + 1] == place.high)
      return {node, place.share};
    const double wanted = key.at[level];
    node = last_at_most(at, nodes.begin, nodes.end - nodes.begin, wanted);
    if (wanted < at[node] || node + 1 == nodes.end) {
      beyond = beyond || wanted != at[node];
      return {node, 0};
    }
    place = {node - nodes.begin, at[node], at[node + 1], (wanted - at[node]) / (at[node + 1] - at[node])};
    return {node, place.share};
  }

  const TableKey& key;
  bool beyond = false;
  std::array<Place, kInterpolatedLevels> places{};  ///< from the last level up
};

KernelTable::Point KernelTable::blend(Walk& walk, std::size_t level, Nodes nodes) const {
  const auto mix = [](const Point& a, const Point& b, double share) {
    return Point{a.time + share * (b.time - a.time), a.ideal + share * (b.ideal - a.ideal)};
  };
  const std::size_t last = walk.key.levels - 1U;
  const auto leaf = [&](Nodes rows) {
    const auto [row, share] = walk.locate(last, levels_[last].at.data(), rows);
    return mix(points_[row], points_[std::min(row + 1, rows.end - 1)], share);
  };
  if (level == last) return leaf(nodes);
  const auto [node, share] = walk.locate(level, levels_[level].at.data(), nodes);
  const std::uint32_t* children = &levels_[level].children[node];
  const auto child = [&](int which) {
    const Nodes below{children[which], children[which + 1]};
    return level + 1 == last ? leaf(below) : blend(walk, level + 1, below);
  };
  const Point first = child(0);
  return share == 0 ? first : mix(first, child(1), share);
}

std::optional<Seconds> KernelTable::time_of(const Device& device, const Shape& shape) const {
  const TableKey key = key_of(shape);
  if (key.levels != levels_.size()) return {};
  const auto* attention = std::get_if<Attention>(&shape);
  Walk walk{key};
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
  const Point point = blend(walk, level, nodes);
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
