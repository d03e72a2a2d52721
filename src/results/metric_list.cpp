// The gate's own format, for a benchmark that no tool runs. See docs/gate-compare.md.
#include <array>

#include "base/text.h"
#include "results/formats.h"
#include "results/row_formats.h"

namespace servefit {
namespace {

Better direction_of(const Node& entry, const std::string& unit) {
  if (const Node* direction = entry.find("direction")) {
    for (const Better better : {Better::lower, Better::higher, Better::neither}) {
      if (name_key(direction->text()) == name_of(better)) return better;
    }
    direction->fail("write lower, higher or none");
  }
  if (const auto better = better_for_unit(unit)) return *better;
  entry.fail("the unit " + quote(unit) +
             " does not say which way is better; add \"direction\": lower or higher");
}

ResultRow row_of_entry(const Node& entry) {
  ResultRow row{.name = entry.at("name").text(), .work = work_of(entry.find("parameters"))};
  const std::string status = lower(text_at(entry, {"status"}));
  if (!status.empty() && status != "ok") {
    row.state = status == "skipped" ? ResultRow::State::skipped : ResultRow::State::failed;
    row.reason = text_at(entry, {"reason"});
    return row;
  }
  ResultFigure figure{.unit = entry.at("unit").text(),
                      .statistic = text_at(entry, {"statistic"}),
                      .value = number_or_nan(entry.find("value"))};
  figure.better = direction_of(entry, figure.unit);
  figure.gated = figure.better != Better::neither;
  if (const Node* samples = entry.find("samples")) figure.take_samples(numbers_or_nan(*samples));
  row.figures.push_back(std::move(figure));
  return row;
}

}  // namespace

ResultFile read_metric_list(const Node& document) {
  const Node* schema = find_path(document, {"schema"});
  if (schema != nullptr && schema->number() != 1)
    schema->fail("this release reads version 1; upgrade servefit");
  ResultFile file{.format = "metrics", .host = text_at(document, {"host"})};
  for (const Node& entry : (document.is(Node::Kind::list) ? document : document.at("metrics")).items())
    file.rows.push_back(row_of_entry(entry));
  return file;
}

}  // namespace servefit
