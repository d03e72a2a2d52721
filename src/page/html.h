#pragma once

#include <string_view>

#include "page/page.h"

namespace servefit {

/// Safe between tags and inside a quoted attribute.
std::string html_text(std::string_view text);

/// A legend, axis labels and an SVG plot that fills the width it is given.
std::string chart_html(const Chart& chart);

}  // namespace servefit
