// The JSON of `servefit graph scale`. Its fitted costs are left out, since noise can make them negative.
#include <fmt/core.h>

#include "results/row_formats.h"

namespace servefit {

ResultFile read_graph_scale(const Node& document) {
  ResultFile file{.format = "graph-scale", .host = text_at(document, {"device", "name"})};
  for (const char* sweep : {"depth", "samples"}) {
    for (const Node& point : document.at(sweep).items()) {
      ResultRow row{
          .name = fmt::format("by {}: {} ops, {} samples", sweep, point.at("ops").integer(0, INT64_MAX / 2),
                              point.at("samples").integer(0, INT64_MAX / 2)),
          .work = {{"fused", text_at(document, {"fused"})}},
          .figures = {{"ns_per_op", "ns", Better::lower, true, "", number_or_nan(point.find("ns_per_op"))}}};
      if (!document.at("verified").boolean()) {
        row.state = ResultRow::State::failed;
        row.reason = "the device computed wrong results";
      }
      file.rows.push_back(std::move(row));
    }
  }
  return file;
}

}  // namespace servefit
