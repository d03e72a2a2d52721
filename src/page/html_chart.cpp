// Every position is a percentage of the plot, so one drawing fits a phone, a desktop and paper while its
// text, dots and strokes keep their size. Lines cannot take percentages, and sit in an inner SVG that is
// stretched.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "page/axis_range.h"
#include "page/html.h"

namespace servefit {
namespace {

constexpr std::size_t kChartColours = 8;  // in report.css; later series repeat them, dashed

// An axis that ends on round numbers. A linear one includes zero.
class RoundScale {
 public:
  RoundScale(const Chart& chart, const Chart::Axis& axis, double Chart::Point::*coordinate)
      : range_(chart, axis, coordinate) {
    const double rough = (range_.high - range_.low) / 6;
    const double decade = std::pow(10, std::floor(std::log10(rough)));
    for (const double factor : {10, 5, 2, 1}) {
      if (factor * decade >= rough) step_ = factor * decade;
    }
    if (range_.logarithmic) step_ = std::ceil(rough);
    range_.low = std::floor(range_.low / step_) * step_;
    range_.high = std::ceil(range_.high / step_) * step_;
  }

  bool shows(double value) const { return range_.shows(value); }
  double percent(double value) const { return 100 * range_.share(value); }

  std::vector<double> ticks() const {
    std::vector<double> values;
    for (long i = std::lround(range_.low / step_); i <= std::lround(range_.high / step_); ++i) {
      values.push_back(range_.restored(static_cast<double>(i) * step_));
    }
    return values;
  }

 private:
  AxisRange range_;
  double step_ = 1;
};

std::string tick_text(double value) {
  if (std::abs(value) >= 1e6) return fmt::format("{:g}M", value / 1e6);
  return std::abs(value) >= 1e4 ? fmt::format("{:g}k", value / 1e3) : fmt::format("{:g}", value);
}

std::string axis_text(const Chart::Axis& axis) {
  return html_text(axis.label) + (axis.logarithmic ? " (log scale)" : "");
}

bool is_marker(const Chart& chart, const Chart::Series& series) {
  return !series.joined && series.points.size() == 1 && chart.series.size() > 1 &&
         chart.series.front().joined;
}

std::string series_class(const Chart& chart, std::size_t index) {
  if (is_marker(chart, chart.series[index])) return "marker";
  return fmt::format("c{}{}", index % kChartColours, index / kChartColours % 2 == 1 ? " dashed" : "");
}

class SvgPlot {
 public:
  explicit SvgPlot(const Chart& chart)
      : chart_(chart), x_(chart, chart.x, &Chart::Point::x), y_(chart, chart.y, &Chart::Point::y) {}

  std::string grid() const {
    std::string svg;
    for (const double tick : x_.ticks()) {
      svg += upright(tick, "grid") +
             fmt::format(R"(<text x="{:.2f}%" y="100%" dy="18" text-anchor="middle">{}</text>)",
                         x_.percent(tick), tick_text(tick));
    }
    for (const double tick : y_.ticks()) {
      svg +=
          level(tick, "grid") + fmt::format(R"(<text x="-8" y="{:.2f}%" dy="4" text-anchor="end">{}</text>)",
                                            from_top(tick), tick_text(tick));
    }
    return svg + "\n";
  }

  std::string limits() const {
    std::string svg;
    if (const auto limit = chart_.x.limit; limit && x_.shows(*limit)) {
      svg += upright(*limit, "limit") +
             fmt::format(R"(<text class="limit" x="{:.2f}%" y="-6" text-anchor="middle">limit {}</text>)",
                         x_.percent(*limit), format_figure(*limit));
    }
    if (const auto limit = chart_.y.limit; limit && y_.shows(*limit)) {
      svg += level(*limit, "limit") +
             fmt::format(R"(<text class="limit" x="6" y="{:.2f}%" dy="-6">limit {}</text>)", from_top(*limit),
                         format_figure(*limit));
    }
    return svg + "\n";
  }

  std::string series(std::size_t index) const {
    constexpr std::size_t kMostDots = 40;
    const Chart::Series& series = chart_.series[index];
    const char* radius = series.joined && series.points.size() > kMostDots ? "0" : "3";
    if (!series.joined && series.points.size() > kMostDots) radius = "2";
    if (is_marker(chart_, series)) radius = "7";
    std::string path;
    std::string dots;
    for (const auto& [x, y, detail] : series.points) {
      if (!x_.shows(x) || !y_.shows(y)) continue;
      path += fmt::format("{:.2f},{:.2f} ", x_.percent(x), from_top(y));
      const std::string hover = fmt::format("{}\n{}: {}\n{}: {}\n{}", series.name, chart_.x.label,
                                            format_figure(x), chart_.y.label, format_figure(y), detail);
      dots += fmt::format("<circle cx=\"{:.2f}%\" cy=\"{:.2f}%\" r=\"{}\"><title>{}</title></circle>\n",
                          x_.percent(x), from_top(y), radius, html_text(trim(hover)));
    }
    const std::string line = fmt::format(
        R"(<svg viewBox="0 0 100 100" preserveAspectRatio="none"><polyline points="{}"/></svg>)", path);
    return fmt::format("<g class=\"{}\">{}\n{}</g>\n", series_class(chart_, index), series.joined ? line : "",
                       dots);
  }

 private:
  double from_top(double y) const { return 100 - y_.percent(y); }
  std::string upright(double x, const char* kind) const {
    return fmt::format(R"(<line class="{0}" x1="{1:.2f}%" x2="{1:.2f}%" y2="100%"/>)", kind, x_.percent(x));
  }
  std::string level(double y, const char* kind) const {
    return fmt::format(R"(<line class="{0}" y1="{1:.2f}%" y2="{1:.2f}%" x2="100%"/>)", kind, from_top(y));
  }

  const Chart& chart_;
  RoundScale x_;
  RoundScale y_;
};

}  // namespace

std::string chart_html(const Chart& chart) {
  const SvgPlot plot(chart);
  std::string legend;
  std::string drawing = plot.grid() + plot.limits();
  for (std::size_t i = 0; i < chart.series.size(); ++i) {
    legend +=
        fmt::format("<span class=\"{}\">{}</span>", series_class(chart, i), html_text(chart.series[i].name));
    drawing += plot.series(i);
  }
  return fmt::format(
      "<figcaption><b>{0}</b>{2}</figcaption>\n<div class=\"plot\">"
      "<svg role=\"img\" aria-label=\"{0} against {1}\">\n{3}</svg></div>\n<div class=\"axis\">{1}</div>\n",
      axis_text(chart.y), axis_text(chart.x), legend, drawing);
}

}  // namespace servefit
