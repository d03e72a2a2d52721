#pragma once

#include "page/page.h"

namespace servefit {

/// The chart as lines of plain characters, with a plot area of this size.
std::vector<std::string> draw_chart(const Chart& chart, int columns, int rows);

}  // namespace servefit
