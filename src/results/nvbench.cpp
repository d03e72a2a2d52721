// nvbench's JSON: a state for each device and combination of axis values, with summaries named by tag.
// Numbers are written as text.
#include <algorithm>

#include "results/formats.h"
#include "results/row_formats.h"

namespace servefit {
namespace {

void add_summary(ResultRow& row, const Node& summary) {
  const std::string tag = summary.at("tag").text();
  const std::string hint = text_at(summary, {"hint"});
  ResultFigure figure{.metric = tag};
  if (hint == "duration" && (tag.ends_with("/mean") || tag.ends_with("/median"))) figure.unit = "s";
  if (hint == "byte_rate") figure.unit = "B/s";
  if (hint == "item_rate") figure.unit = "items/s";
  if (figure.unit.empty()) return;
  figure.better = figure.unit == "s" ? Better::lower : Better::higher;
  for (const Node& datum : summary.at("data").items()) {
    if (text_at(datum, {"name"}) == "value") figure.value = number_or_nan(datum.find("value"));
  }
  row.figures.push_back(std::move(figure));
}

ResultRow row_of_state(const std::string& benchmark, const Node& state) {
  ResultRow row{.name = benchmark + " " + state.at("name").text()};
  if (const Node* axes = state.find("axis_values")) {
    for (const Node& axis : axes->items())
      row.work.push_back({axis.at("name").text(), axis.at("value").text()});
  }
  if (const Node* skipped = state.find("is_skipped"); skipped != nullptr && skipped->boolean()) {
    row.reason = text_at(state, {"skip_reason"});
    // An exception in a benchmark is recorded as a skip.
    row.state =
        row.reason.starts_with("Unexpected error") ? ResultRow::State::failed : ResultRow::State::skipped;
    return row;
  }
  if (const Node* summaries = state.find("summaries")) {
    for (const Node& summary : summaries->items()) add_summary(row, summary);
  }
  for (const char* tag : {"nv/cold/time/gpu/mean", "nv/batch/time/gpu/mean", "nv/cpu_only/time/cpu/mean"}) {
    const auto main = std::ranges::find(row.figures, tag, &ResultFigure::metric);
    if (main == row.figures.end()) continue;
    main->gated = true;
    break;
  }
  return row;
}

}  // namespace

ResultFile read_nvbench(const Node& document) {
  ResultFile file{.format = "nvbench"};
  for (const Node& device : document.at("devices").items())
    file.host += (file.host.empty() ? "" : ", ") + text_at(device, {"name"});
  for (const Node& benchmark : document.at("benchmarks").items()) {
    const Node* states = benchmark.find("states");
    if (states == nullptr) continue;
    for (const Node& state : states->items())
      file.rows.push_back(row_of_state(benchmark.at("name").text(), state));
  }
  const auto skipped = std::ranges::count(file.rows, ResultRow::State::skipped, &ResultRow::state);
  file.counts = {count_figure("states", static_cast<double>(file.rows.size())),
                 count_figure("skipped states", static_cast<double>(skipped))};
  return file;
}

}  // namespace servefit
