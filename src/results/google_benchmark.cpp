// Google Benchmark's JSON. Each repetition is an entry, and the aggregates that follow are not samples.
#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/text.h"
#include "results/row_formats.h"

namespace servefit {
namespace {

constexpr std::array<std::string_view, 2> kNumbersThatAreNoFigures = {"repetition_index", "threads"};

bool is_set(const Node& entry, std::string_view key) {
  const Node* flag = entry.find(key);
  return flag != nullptr && flag->boolean();
}

ResultFigure& figure_for(ResultRow& row, const std::string& key, const std::string& time_unit) {
  for (ResultFigure& figure : row.figures) {
    if (figure.metric == key) return figure;
  }
  ResultFigure figure{.metric = key, .gated = key == "real_time"};
  if (key == "real_time" || key == "cpu_time") figure.unit = time_unit;
  if (key == "items_per_second") figure.unit = "items/s";
  if (key == "bytes_per_second") figure.unit = "B/s";
  figure.better = better_for_unit(figure.unit).value_or(Better::neither);
  return row.figures.emplace_back(std::move(figure));
}

// `aggregate` is empty for a repetition.
void add_entry(ResultRow& row, const Node& entry, const std::string& aggregate) {
  if (is_set(entry, "error_occurred")) {
    row.state = ResultRow::State::failed;
    row.reason = text_at(entry, {"error_message"});
  } else if (is_set(entry, "skipped") && row.state != ResultRow::State::failed) {
    row.state = ResultRow::State::skipped;
    row.reason = text_at(entry, {"skip_message"});
  }
  if (row.state != ResultRow::State::measured) return row.figures.clear();
  const std::string time_unit = entry.at("time_unit").text();
  const auto store = [&](const std::string& key, double value) {
    ResultFigure& figure = figure_for(row, key, time_unit);
    if (key == "real_time" || key == "cpu_time") value *= unit_factor(time_unit, figure.unit).value_or(0);
    if (aggregate.empty()) {
      figure.samples.push_back(value);
    } else if (figure.statistic != "median") {
      figure.statistic = aggregate;
      figure.value = value;
    }
  };
  store("real_time", number_or_nan(entry.find("real_time")));
  for (const Node& field : entry.fields()) {
    const bool numeric = field.is(Node::Kind::number) || field.is(Node::Kind::null);
    if (numeric && field.key() != "real_time" &&
        std::ranges::count(kNumbersThatAreNoFigures, field.key()) == 0)
      store(field.key(), number_or_nan(&field));
  }
}

}  // namespace

ResultFile read_google_benchmark(const Node& document) {
  ResultFile file{.format = "google-benchmark"};
  const std::string cpus = text_at(document, {"context", "num_cpus"});
  file.host = host_with(text_at(document, {"context", "host_name"}), cpus.empty() ? "" : cpus + " CPUs");
  std::unordered_map<std::string, std::size_t> places;
  for (const Node& entry : document.at("benchmarks").items()) {
    const std::string aggregate = text_at(entry, {"aggregate_name"});
    if (!aggregate.empty() && aggregate != "mean" && aggregate != "median") continue;
    const Node* run_name = entry.find("run_name");
    const std::string name = (run_name != nullptr ? *run_name : entry.at("name")).text();
    auto [place, fresh] = places.try_emplace(name, file.rows.size());
    // A second first repetition is another benchmark of the same name.
    if (fresh || (aggregate.empty() && number_or_nan(entry.find("repetition_index")) == 0)) {
      place->second = file.rows.size();
      file.rows.push_back({.name = name, .work = {{"threads", text_at(entry, {"threads"})}}});
    }
    add_entry(file.rows[place->second], entry, aggregate);
  }
  for (ResultRow& row : file.rows) {
    for (ResultFigure& figure : row.figures) {
      if (!figure.samples.empty()) figure.take_samples(figure.samples);
    }
  }
  return file;
}

}  // namespace servefit
