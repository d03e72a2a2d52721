#include <cmath>
#include <random>

#include "qualify/judge.h"
#include "qualify/rig.h"
#include "qualify/run/host.h"
#include "stats/percentiles.h"

namespace servefit::qualify {
namespace {

// One product a second is one TOPS.
Phase phase_at(std::string name, std::initializer_list<std::pair<const char*, double>> tops) {
  Phase phase{.name = std::move(name), .duration_s = 1, .finished = true, .load_seconds = 1};
  for (const auto& [precision, rate] : tops)
    phase.loads.push_back({precision, precision, "", 10'000, 10'000, 5'000, 1, rate, 1});
  phase.graphics_mhz = {1500, 1500, 1};
  phase.power_w.cv_pct = 2;
  phase.drift_pct = 1;
  phase.throttle_us[kHwThermal] = 0;
  return phase;
}

TEST(QualifyScores, MatchTheWorkedExample) {
  GpuRecord gpu{.inventory = {.sm_count = 100, .default_power_limit_w = 700}, .calibrated_peak_w = 686};
  gpu.phases = {phase_at("fp8", {{"fp8", 1400}}), phase_at("fp16", {{"fp16", 700}}),
                phase_at("fp64", {{"fp64", 60}}),
                phase_at("mixed", {{"fp8", 350}, {"fp16", 350}, {"fp64", 15}})};
  const Scores scores = score(gpu, 400, {});
  const std::pair<Reading, double> expected[] = {
      {scores.synthetic, 820}, {scores.mixed, 292.5},        {scores.mixed_efficiency, 1},
      {scores.compute, 1066},  {scores.power_sustain, 98},   {scores.stability, 90},
      {scores.quality, 1.072}, {scores.composite, 1142.752}, {scores.tops_per_sm_per_ghz, 1066 / 150.0}};
  for (const auto& [found, wanted] : expected) EXPECT_NEAR(found.value_or(-1), wanted, 1e-9);
  gpu.calibrated_peak_w.reset();
  EXPECT_NEAR(score(gpu, {}, {}).quality.value_or(-1), 0.35 + 0.65 * 0.95, 1e-9);
}

TEST(QualifyScores, TalliesAgreeWithKeepingEverySample) {
  std::mt19937 random(7);  // NOLINT(*-msc51-cpp)
  for (int count = 1; count < 300; count += 7) {
    PhaseTally tally;
    std::vector<double> clocks(count);
    for (double& clock : clocks)
      tally.add({.graphics_mhz = clock = 1000 + static_cast<double>(random() % 900)});
    tally.add({});
    Phase phase;
    tally.store(phase);
    double mean = 0;
    double variance = 0;
    double head = 0;
    double tail = 0;
    for (const double clock : clocks) mean += clock / count;
    for (const double clock : clocks) variance += (clock - mean) * (clock - mean) / count;
    for (int i = 0; i < count / 4; ++i) {
      head += clocks[i];
      tail += clocks[count - 1 - i];
    }
    EXPECT_NEAR(phase.drift_pct.value_or(-1), count < 4 ? -1 : std::max(0.0, 100 * (head - tail) / head),
                1e-9);
    EXPECT_NEAR(phase.graphics_mhz.cv_pct.value_or(-1), 100 * std::sqrt(variance) / mean, 1e-9);
    EXPECT_NEAR(phase.graphics_mhz.p95.value_or(-1), percentile(clocks, 95), 1e-9);
    EXPECT_FALSE(phase.power_w.mean);
  }
}

TEST(QualifyScores, JudgeTheHostsLoad) {
  const std::pair<std::vector<int>, const char*> cases[] = {
      {{0, 0, 0}, "ok"}, {{21, 21}, "high"}, {{0, 0, 0, 41}, "high"}, {{0, 30, 0, 30}, "unstable"}};
  for (const auto& [percents, state] : cases) {
    HostWatch watch;
    int busy = 500;
    int idle = 500;
    watch.add("cpu 500 0 0 500 0 0 0 0 9 9\ncpu0 1");
    for (const int percent : percents)
      watch.add(fmt::format("cpu {} 0 0 {} 0 0 0 0 9 9\n", busy += percent, idle += 100 - percent));
    EXPECT_EQ(watch.load().samples, percents.size());
    EXPECT_EQ(judge({.cpu_load = watch.load()}).cpu_load, state);
  }
}

TEST(QualifyScores, CountEachSocketsCoresOnce) {
  std::string cpuinfo;
  for (const int socket : {0, 0, 1, 1})
    cpuinfo +=
        fmt::format("processor\t: 0\nmodel name\t: Toy\nphysical id\t: {}\ncpu cores\t: 48\n\n", socket);
  const Host host = parse_host(cpuinfo, "MemTotal:       2097152 kB\n");
  EXPECT_EQ(host.sockets, 2);
  EXPECT_EQ(host.cores, 96);
  EXPECT_EQ(host.threads, 4);
  EXPECT_EQ(host.ram_gib, 2);
  EXPECT_FALSE(parse_host("", "").cores);
}

}  // namespace
}  // namespace servefit::qualify
