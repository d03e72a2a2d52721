// hyperfine and pytest-benchmark: one time for each row, in seconds, with or without its repetitions.
#include "results/formats.h"
#include "results/row_formats.h"

namespace servefit {
namespace {

ResultFigure timed_figure(const Node& statistics, std::string_view samples_key) {
  ResultFigure figure{"time", "s", Better::lower, true, "median", number_or_nan(statistics.find("median"))};
  if (const Node* samples = statistics.find(samples_key)) {
    figure.take_samples(numbers_or_nan(*samples));
  } else if (statistics.find("median") == nullptr && statistics.find("mean") != nullptr) {
    figure.statistic = "mean";
    figure.value = number_or_nan(statistics.find("mean"));
  }
  return figure;
}

}  // namespace

ResultFile read_hyperfine(const Node& document) {
  ResultFile file{.format = "hyperfine"};
  for (const Node& result : document.at("results").items()) {
    ResultRow row{.name = result.at("command").text(), .work = work_of(result.find("parameters"))};
    if (const Node* codes = result.find("exit_codes")) {
      for (const Node& code : codes->items()) {
        if (number_or_nan(&code) == 0) continue;
        row.state = ResultRow::State::failed;
        row.reason = code.is(Node::Kind::null) ? "a signal ended it" : "it exited with status " + code.text();
      }
    }
    if (row.state == ResultRow::State::measured) row.figures.push_back(timed_figure(result, "times"));
    file.rows.push_back(std::move(row));
  }
  return file;
}

ResultFile read_pytest_benchmark(const Node& document) {
  const Node& machine = document.at("machine_info");
  const std::string brand = text_at(machine, {"cpu", "brand_raw"});
  ResultFile file{.format = "pytest-benchmark",
                  .host = host_with(text_at(machine, {"node"}),
                                    brand.empty() ? text_at(machine, {"cpu", "brand"}) : brand)};
  for (const Node& benchmark : document.at("benchmarks").items()) {
    file.rows.push_back({.name = benchmark.at("fullname").text(),
                         .work = work_of(benchmark.find("params")),
                         .figures = {timed_figure(benchmark.at("stats"), "data")}});
  }
  return file;
}

}  // namespace servefit
