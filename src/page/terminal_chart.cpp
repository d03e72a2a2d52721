#include "page/terminal_chart.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "page/axis_range.h"

namespace servefit {
namespace {

// Maps an axis's values to cells. A linear axis starts at zero.
class CellScale {
 public:
  CellScale(const Chart& chart, const Chart::Axis& axis, double Chart::Point::*coordinate, int cells)
      : range_(chart, axis, coordinate), last_(cells - 1) {}

  bool shows(double value) const { return range_.shows(value); }
  double position(double value) const { return range_.share(value) * last_; }
  std::string label(int cell) const {
    return format_figure(range_.restored(range_.low + (range_.high - range_.low) * cell / last_));
  }

 private:
  AxisRange range_;
  int last_;
};

}  // namespace

std::vector<std::string> draw_chart(const Chart& chart, int columns, int rows) {
  const CellScale x(chart, chart.x, &Chart::Point::x, columns);
  const CellScale y(chart, chart.y, &Chart::Point::y, rows);
  std::vector<std::string> grid(rows, std::string(columns, ' '));
  const auto put = [&](double column, double row, char mark) {
    grid.at(std::lround(row)).at(std::lround(column)) = mark;
  };

  for (int row = 0; chart.x.limit && row < rows; ++row) put(x.position(*chart.x.limit), row, ':');
  for (int column = 0; chart.y.limit && column < columns; column += 2)
    put(column, y.position(*chart.y.limit), '-');

  // Earlier series are drawn last, so that they stay on top.
  constexpr std::string_view marks = "*o+x#%@&";
  std::string legend;
  for (std::size_t s = chart.series.size(); s-- > 0;) {
    const Chart::Series& series = chart.series[s];
    const char mark = marks[s % marks.size()];
    legend.insert(0, fmt::format("   {} {}", mark, series.name));
    const Chart::Point* before = nullptr;
    for (const Chart::Point& point : series.points) {
      if (!x.shows(point.x) || !y.shows(point.y)) continue;
      const Chart::Point& from = series.joined && before != nullptr ? *before : point;
      const int steps = 1 + static_cast<int>(std::abs(x.position(point.x) - x.position(from.x)));
      for (int i = 1; i <= steps; ++i) {
        const double t = static_cast<double>(i) / steps;
        put(std::lerp(x.position(from.x), x.position(point.x), t),
            std::lerp(y.position(from.y), y.position(point.y), t), mark);
      }
      before = &point;
    }
  }
  if (chart.x.limit || chart.y.limit) legend += chart.x.limit ? "   : limit" : "   - limit";

  std::vector<std::string> lines = {"  " + chart.y.label + legend};
  for (int row = rows - 1; row >= 0; --row) {
    lines.push_back(fmt::format("{:>9} |{}", row % (rows / 2) == 0 ? y.label(row) : "", grid[row]));
  }
  lines.push_back(fmt::format("{:>9} +{}", "", std::string(columns, '-')));
  const std::string middle = chart.x.label + (chart.x.logarithmic ? " (log scale)" : "");
  lines.push_back(
      fmt::format("{:>11}{:<8}{:^{}}{:>8}", "", x.label(0), middle, columns - 16, x.label(columns - 1)));
  return lines;
}

}  // namespace servefit
