// The gate on real processes: its false alarms, what it catches, and its own cost. The program under test is
// this one, which `sleep FILE` makes sleep for the milliseconds in the file times lognormal noise. It is
// timed from outside.
#include <fmt/core.h>
#include <unistd.h>

#include <cmath>
#include <future>
#include <random>

#include "base/document.h"
#include "base/error.h"
#include "base/process.h"
#include "stats/percentiles.h"
#include "stats/random.h"

namespace servefit {
namespace {

constexpr double kNoise = 0.05;
constexpr int kGates = 20;
// Long, so that the scheduler adds little noise although all gates run at once.
constexpr int kSleepMs = 500;

const fs::path& bench_folder() {
  static const fs::path folder =
      fs::temp_directory_path() / fmt::format("servefit-gate-bench-{}", ::getpid());
  return folder;
}

Captured run_in(const fs::path& folder, std::vector<std::string> arguments) {
  Captured ran =
      capture_process({std::move(arguments), {}, folder, {}, "/dev/null"}, Seconds{3600}, gibibytes(1));
  if (ran.end.code != 0 && ran.end.code != 1) throw Error("a command " + ran.end.describe());
  return ran;
}

// Each row sleeps for kSleepMs, but the candidate's last row for `last_ms`.
Captured run_one_gate(const std::string& name, int last_ms, const std::string& step) {
  const fs::path folder = bench_folder() / name;
  write_file(folder / "gate.yaml", "locks: {folder: .git}\nsteps:\n" + step);
  run_in(folder, {"git", "init", "--initial-branch=main"});
  for (const int ms : {kSleepMs, last_ms}) {
    for (int row = 1; row <= 12; ++row)
      write_file(folder / std::to_string(row), std::to_string(row == 12 ? ms : kSleepMs));
    run_in(folder, {"git", "add", "--all"});
    run_in(folder, {"git", "-c", "user.name=bench", "-c", "user.email=bench@invalid", "commit",
                    "--allow-empty", "-m", "."});
  }
  return run_in(folder, {SERVEFIT_PROGRAM, "gate", "run", "--baseline", "HEAD~1", "--json"});
}

struct Tally {
  int regressions = 0;
  int caught = 0;
  int inconclusive_rows = 0;
  double pairs = 0;
  double squares = 0;  ///< of log times about their row's mean
  double degrees = 0;
  std::vector<double> last_changes;

  void add(const Node& report) {
    const std::vector<Node>& rows = report.at("rows").items();
    if (report.at("verdict").text() == "error") throw Error(report.at("summary").text());
    regressions += report.at("verdict").text() == "regression" ? 1 : 0;
    caught += rows.back().at("verdict").text() == "regression" ? 1 : 0;
    last_changes.push_back(rows.back().at("change_percent").number());
    for (const Node& row : rows) {
      inconclusive_rows += row.at("verdict").text() == "inconclusive" ? 1 : 0;
      const double count = row.at("pairs").number();
      double mean = 0;
      for (const Node& time : row.at("baseline_samples").items()) mean += std::log(time.number()) / count;
      for (const Node& time : row.at("baseline_samples").items())
        squares += std::pow(std::log(time.number()) - mean, 2);
      pairs += count;
      degrees += count - 1;
    }
  }
};

Tally run_many_gates(int percent) {
  const int last_ms = kSleepMs * (100 + percent) / 100;
  const std::string step = fmt::format(
      "- {{name: sleep, kind: benchmark, run: ['{}', sleep, '{{row}}'], matrix: {{row: [1, 2, 3, 4, 5, 6, 7, "
      "8, 9, 10, 11, 12]}}}}",
      fs::canonical("/proc/self/exe").string());
  Tally tally;
  std::vector<std::future<Captured>> gates(kGates);
  for (int i = 0; i < kGates; ++i)
    gates[i] = std::async(std::launch::async, run_one_gate, fmt::format("{}-{}", percent, i), last_ms, step);
  for (auto& gate : gates) tally.add(parse_json(gate.get().output, "a gate's report"));
  fmt::print(
      "last row {:+}% (measured {:+.1f}%), noise {:.1f}%: {} of {} gates found a regression, {} in that row; "
      "{:.1f} pairs a row, {} rows inconclusive\n",
      percent, percentile(tally.last_changes, 50), 100 * std::sqrt(tally.squares / tally.degrees),
      tally.regressions, kGates, tally.caught, tally.pairs / (12 * kGates), tally.inconclusive_rows);
  return tally;
}

// Everything counts, the checkouts, the reports and the command itself too.
bool overhead_is_met() {
  const Captured ran = run_one_gate(
      "overhead", kSleepMs,
      "- {name: cat, kind: benchmark, run: [cat, '{row}'], values: {time: {pattern: '(.+)', unit: s}},"
      " matrix: {row: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]}}");
  const double each_ms = to_ms(ran.end.elapsed) / (12 * 2 * 7);
  fmt::print("overhead: {:.1f} ms for each measured process (target 10)\n", each_ms);
  return ran.end.ok() && each_ms <= 10;
}

std::string many_rows(bool google, Random& random) {
  std::string rows;
  for (int row = 0; row < 10'000; ++row) {
    std::string times;
    for (int i = 0; i < 10; ++i) {
      const double time = std::exp(0.02 * random.normal());
      times +=
          google
              ? fmt::format(
                    R"({{"name": "BM/{0}", "family_index": {0}, "run_name": "BM/{0}", "run_type": "iteration", )"
                    R"("repetitions": 10, "repetition_index": {1}, "threads": 1, "iterations": 1000, )"
                    R"("real_time": {2}, "cpu_time": {2}, "time_unit": "ns"}},)",
                    row, i, time)
              : fmt::format("{},", time);
    }
    rows += google ? times : fmt::format(R"({{"command": "c{}", "times": [{}]}},)", row, times);
  }
  return fmt::format(R"({{"{}": [{}]}})", google ? "benchmarks" : "results", rows);
}

bool comparing_is_met(bool google) {
  Random random(1);
  for (const char* name : {"old.json", "new.json"})
    write_file(bench_folder() / name, many_rows(google, random));
  std::vector<double> times(5);
  for (double& time : times)
    time = run_in(bench_folder(), {SERVEFIT_PROGRAM, "gate", "compare", "old.json", "new.json", "--json"})
               .end.elapsed.value;
  fmt::print("10,000 rows of 10 values from {}: {:.2f} s (target 1)\n",
             google ? "Google Benchmark" : "hyperfine", percentile(times, 50));
  return percentile(times, 50) <= 1;
}

bool run_benchmark(bool quick) {
  bool met = overhead_is_met();
  for (const bool google : {false, true}) met = comparing_is_met(google) && met;
  if (quick) return met;
  std::future<Tally> slower = std::async(std::launch::async, run_many_gates, 20);
  met = run_many_gates(0).regressions == 0 && met;
  return slower.get().caught >= kGates - 1 && met;
}

}  // namespace
}  // namespace servefit

int main(int argc, char** argv) {
  using namespace servefit;
  if (argc == 3) {
    const double ms = std::stod(read_bytes(argv[2], mebibytes(1)));
    return ::usleep(
        static_cast<useconds_t>(1e3 * ms * std::exp(kNoise * Random(std::random_device()()).normal())));
  }
  const bool met = run_benchmark(argc == 2 && std::string_view(argv[1]) == "--quick");
  fs::remove_all(bench_folder());
  return met ? 0 : 1;
}
