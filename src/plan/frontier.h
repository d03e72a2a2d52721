#pragma once

#include <algorithm>
#include <vector>

namespace servefit {

/// Keeps the points that no other beats on both time (less is better) and gain, in order of rising time.
template <class Point, class Time, class Gain>
void keep_frontier(std::vector<Point>& points, Time time, Gain gain) {
  std::stable_sort(points.begin(), points.end(),
                   [&](const Point& a, const Point& b) { return time(a) < time(b); });
  std::vector<Point> kept;
  for (Point& point : points) {
    if (!kept.empty() && gain(point) <= gain(kept.back())) continue;
    if (!kept.empty() && time(point) == time(kept.back())) kept.pop_back();
    kept.push_back(std::move(point));
  }
  points = std::move(kept);
}

}  // namespace servefit
