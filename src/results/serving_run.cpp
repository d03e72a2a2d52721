#include "results/serving_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/document.h"
#include "base/error.h"
#include "base/text.h"
#include "results/formats.h"

namespace servefit {
namespace {

// Per-request detail, which can be millions of values.
constexpr std::array<std::string_view, 8> kDetailKeys = {
    "itls", "ttfts", "input_lens", "output_lens", "start_times", "generated_texts", "errors", "requests"};

std::optional<Seconds> metric_time(const ServingRun& run, std::string_view name) {
  const ResultMetric* metric = run.metric(name);
  if (metric == nullptr || metric->value == 0) return {};
  for (const auto& [unit, seconds] : {std::pair{"s", 1.0}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}}) {
    if (metric->unit == unit) return Seconds{metric->value * seconds};
  }
  throw InputError(
      fmt::format("{} has the unknown unit {}; use the tool's own file", name, quote(metric->unit)));
}

void settle_latencies(ServingRun& run) {
  std::optional<Seconds> ttft = metric_time(run, "ttft mean");
  if (!ttft) {
    ttft = metric_time(run, "ttft p50");
    run.caveats.emplace_back("the file has no mean TTFT, so the median stands in");
  }
  if (!ttft) throw InputError("the run has no time to first token; run it again with streaming on");
  run.ttft = *ttft;
  if (run.osl <= 1) return;
  const std::optional<Seconds> end_to_end = metric_time(run, "e2e mean");
  if (const std::optional<Seconds> tpot = metric_time(run, "tpot mean")) {
    run.tpot = *tpot;
  } else if (end_to_end && *end_to_end > run.ttft) {
    run.tpot = (*end_to_end - run.ttft) / (run.osl - 1);
    run.caveats.emplace_back("the file has no TPOT, so it is derived from the mean end-to-end time");
  } else {
    throw InputError(
        "the run has no time per output token; run it again with streaming on and TPOT reported");
  }
}

// Checks a run as its format's reader left it, and fills in what is derived.
ServingRun settled(ServingRun run, const std::string& place) {
  try {
    if (run.requests < 1) throw InputError("no request completed; check the server and run it again");
    if (run.isl <= 0 || run.osl <= 0)
      throw InputError("the run has no token counts; use the tool's whole file");
    settle_latencies(run);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", place, error.what()));
  }
  if (!run.concurrency && !run.rate_per_s)
    run.caveats.emplace_back("the file records no concurrency or rate");
  return run;
}

[[noreturn]] void refuse_unrecognised(const std::string& place) {
  throw InputError(place +
                   ": not a result of vllm bench serve, SGLang, AIPerf or GuideLLM; name the summary file "
                   "that one of them saved");
}

// Each with its place in the file.
using PlacedRuns = std::vector<std::pair<ServingRun, std::string>>;

void add_runs(const Node& document, const std::string& place, PlacedRuns& runs) {
  const auto has = [&](std::string_view key) { return find_path(document, {key}) != nullptr; };
  if (document.is(Node::Kind::list)) {
    int number = 0;
    for (const Node& item : document.items())
      add_runs(item, fmt::format("{}: run {}", place, ++number), runs);
  } else if (has("completed") && has("total_input_tokens")) {
    runs.emplace_back(read_bench_serve(document), place);
  } else if (has("input_config") || has("aiperf_version")) {
    runs.emplace_back(read_aiperf_json(document), place);
  } else if (has("benchmarks") && document.at("benchmarks").is(Node::Kind::list)) {
    int number = 0;
    for (const Node& benchmark : document.at("benchmarks").items()) {
      if (find_path(benchmark, {"metrics", "request_latency"}) == nullptr) refuse_unrecognised(place);
      runs.emplace_back(read_guidellm_benchmark(benchmark), fmt::format("{}: run {}", place, ++number));
    }
  } else {
    refuse_unrecognised(place);
  }
}

bool starts_as_json(std::string_view text) {
  text = trim(text);
  return text.starts_with('{') || text.starts_with('[') || text.starts_with("//");
}

bool is_json_lines(std::string_view text) {
  text = trim(text);
  const std::size_t end = text.find('\n');
  return end != std::string_view::npos && text.starts_with('{') && trim(text.substr(0, end)).ends_with('}') &&
         trim(text.substr(end)).starts_with('{');
}

bool is_aiperf_csv(std::string_view text) {
  const std::string key = name_key(text.substr(0, 1 << 16));
  return !starts_as_json(text) && key.find("metric") != std::string::npos &&
         key.find("inputsequencelength") != std::string::npos;
}

PlacedRuns placed_runs(std::string_view text, const std::string& name) {
  PlacedRuns runs;
  JsonOptions options{.skipped_keys = kDetailKeys};
  if (is_json_lines(text)) {
    for (const std::string_view line : split(text, '\n')) {
      if (!trim(line).empty()) {
        add_runs(parse_json(line, name, options), fmt::format("{}:{}", name, options.first_line), runs);
      }
      ++options.first_line;
    }
  } else if (starts_as_json(text) || trim(text).empty()) {
    add_runs(parse_json(text, name, options), name, runs);
  } else if (is_aiperf_csv(text)) {
    runs.emplace_back(read_aiperf_csv(text, name), name);
  }
  if (runs.empty()) refuse_unrecognised(name);
  return runs;
}

}  // namespace

const ResultMetric* ServingRun::metric(std::string_view name) const {
  const auto found = std::find_if(metrics.begin(), metrics.end(),
                                  [&](const ResultMetric& each) { return each.name == name; });
  return found != metrics.end() ? &*found : nullptr;
}

bool looks_like_serving_run(std::string_view text) {
  if (!starts_as_json(text)) return is_aiperf_csv(text);
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  return (has("\"completed\"") && has("\"total_input_tokens\"")) || has("\"request_latency\"");
}

std::vector<ServingRun> parse_serving_runs(std::string_view text, const std::string& name) {
  std::vector<ServingRun> runs;
  for (auto& [run, place] : placed_runs(text, name)) runs.push_back(settled(std::move(run), place));
  return runs;
}

std::vector<ServingRun> parse_unchecked_serving_runs(std::string_view text, const std::string& name) {
  std::vector<ServingRun> runs;
  for (auto& [run, place] : placed_runs(text, name)) runs.push_back(std::move(run));
  return runs;
}

std::vector<ServingRun> read_serving_runs(const fs::path& file) {
  return parse_serving_runs(read_text(file, kMaxResultFileSize), file.string());
}

}  // namespace servefit
