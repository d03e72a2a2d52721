#include "results/result_file.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "results/formats.h"
#include "results/row_formats.h"
#include "stats/percentiles.h"

namespace servefit {
namespace {

// Bulk that no reader needs, and that would count against the limit on values.
constexpr std::array<std::string_view, 6> kGoogleBenchmarkBulk = {
    "run_type", "family_index", "per_family_instance_index", "repetitions", "iterations", "aggregate_unit"};

ResultFile junit_file(std::string_view text, const std::string& name) {
  const TestCounts tests = parse_junit(text, name);
  ResultFile file{.format = "junit", .tests = tests};
  for (const auto& [metric, count] : {std::pair{"testcases", tests.executed() + tests.skipped},
                                      {"passed", tests.passed},
                                      {"failures", tests.failures},
                                      {"errors", tests.errors},
                                      {"skipped or disabled", tests.skipped}}) {
    file.counts.push_back(count_figure(metric, static_cast<double>(count)));
  }
  return file;
}

[[noreturn]] void refuse_result_file(const std::string& name) {
  throw InputError(name +
                   ": not a result file that the gate knows; give the JSON of Google Benchmark, nvbench, "
                   "hyperfine, pytest-benchmark, vLLM, SGLang, AIPerf or GuideLLM, JUnit XML, or a list of "
                   "{name, unit, value}");
}

}  // namespace

void ResultFigure::take_samples(std::vector<double> values) {
  samples = values;
  statistic = "median";
  const bool known = std::none_of(values.begin(), values.end(), [](double each) { return std::isnan(each); });
  value = known ? percentile(values, 50) : Spread::kUnknown;
}

double number_or_nan(const Node* value) {
  constexpr double most = std::numeric_limits<double>::max();
  if (value != nullptr && value->is(Node::Kind::number)) return value->number(-most, most);
  if (value == nullptr || !value->is(Node::Kind::text)) return Spread::kUnknown;
  return to_number(value->text()).value_or(Spread::kUnknown);
}

std::vector<double> numbers_or_nan(const Node& list) {
  std::vector<double> numbers;
  numbers.reserve(list.items().size());
  for (const Node& item : list.items()) numbers.push_back(number_or_nan(&item));
  return numbers;
}

std::string text_at(const Node& root, std::initializer_list<std::string_view> keys) {
  const Node* value = find_path(root, keys);
  return value != nullptr ? value->text() : "";
}

std::vector<WorkParameter> work_of(const Node* parameters) {
  std::vector<WorkParameter> work;
  if (parameters == nullptr) return work;
  for (const Node& field : parameters->fields()) {
    const std::string value = field.is(Node::Kind::text) ? field.text() : to_json_text(field, 0);
    // pytest-benchmark writes an object that it cannot save with its address, which differs in each run.
    if (!value.starts_with("UNSERIALIZABLE")) work.push_back({field.key(), value});
  }
  return work;
}

std::string host_with(const std::string& host, const std::string& detail) {
  return host.empty() || detail.empty() ? host + detail : host + " (" + detail + ")";
}

ResultFigure count_figure(std::string metric, double count) {
  return {.metric = std::move(metric), .unit = "count", .value = count};
}

ResultFile parse_result_file(std::string_view text, const std::string& name) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  if (text.empty()) throw InputError(name + ": the file is empty; run the benchmark again");
  const auto mentions = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  const char first = trim(text).front();
  if (first == '<') return junit_file(text, name);
  const bool json = first == '{' || first == '[' || first == '/';
  if (json && mentions("cpu_time\"") && mentions("time_unit\"")) {
    const Node document = parse_json(text, name, {.skipped_keys = kGoogleBenchmarkBulk});
    if (find_path(document, {"benchmarks"}) != nullptr) return read_google_benchmark(document);
  }
  if (looks_like_serving_run(text) &&
      (!json || mentions("\"total_input_tokens\"") || mentions("\"successful\"") ||
       mentions("\"input_config\"") || mentions("\"aiperf_version\""))) {
    return read_serving_rows(text, name);
  }
  if (!json) refuse_result_file(name);
  const Node document = parse_json(text, name);
  const auto has = [&](std::string_view key) { return find_path(document, {key}) != nullptr; };
  if (has("benchmarks") && has("machine_info")) return read_pytest_benchmark(document);
  if (has("benchmarks") && has("devices")) return read_nvbench(document);
  if (has("benchmarks") && has("context")) return read_google_benchmark(document);
  if (has("results") && document.at("results").is(Node::Kind::list)) return read_hyperfine(document);
  if (has("depth") && has("verified")) return read_graph_scale(document);
  if (has("metrics") || document.is(Node::Kind::list)) return read_metric_list(document);
  refuse_result_file(name);
}

}  // namespace servefit
