// The readers behind parse_result_file, and what they share.
#pragma once

#include "base/node.h"
#include "results/result_file.h"

namespace servefit {

ResultFile read_google_benchmark(const Node& document);
ResultFile read_hyperfine(const Node& document);
ResultFile read_pytest_benchmark(const Node& document);
ResultFile read_nvbench(const Node& document);
ResultFile read_graph_scale(const Node& document);
ResultFile read_metric_list(const Node& document);
ResultFile read_serving_rows(std::string_view text, const std::string& name);

/// NaN unless the value is a number, or text that holds one.
double number_or_nan(const Node* value);
std::vector<double> numbers_or_nan(const Node& list);
/// Empty if it is absent.
std::string text_at(const Node& root, std::initializer_list<std::string_view> keys);
/// The fields of a map, if there is one.
std::vector<WorkParameter> work_of(const Node* parameters);
/// "host (detail)", or whichever is known.
std::string host_with(const std::string& host, const std::string& detail);
ResultFigure count_figure(std::string metric, double count);

}  // namespace servefit
