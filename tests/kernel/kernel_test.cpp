#include <algorithm>
#include <numeric>
#include <random>

#include "kernel/links.h"
#include "kernel/reach.h"
#include "kernel/roofline.h"
#include "kernel/straggler.h"
#include "support/support.h"

namespace servefit::test {
namespace {

// 100 TFLOP/s in bf16 and 1 TB/s; 8 to a node at 400 GB/s, and 50 GB/s between nodes.
Device round_device() {
  Device device{.name = "round", .bandwidth = BytesPerSecond{1e12}};
  device.matrix_peaks.at(static_cast<std::size_t>(Dtype::bf16)) = FlopsPerSecond{1e14};
  device.links = {{"node", 8, BytesPerSecond{400e9}, microseconds(1), 1},
                  {"network", kAnyDevices, BytesPerSecond{50e9}, microseconds(5), 1}};
  return device;
}

TEST(Roofline, AProductIsBoundByMemoryThenByArithmetic) {
  const Device device = round_device();
  EXPECT_DOUBLE_EQ(roofline(device, Gemm{1, 1000, 1000}).value, (2e6 + 4000) / 1e12);
  EXPECT_DOUBLE_EQ(roofline(device, Gemm{1e4, 1000, 1000}).value, 2e10 / 1e14);
}

TEST(Roofline, AFormatWithoutHardwareIsReadNarrowAndComputedWide) {
  const Device device = round_device();
  const Precision fp8{Dtype::fp8, Dtype::fp8};
  EXPECT_NEAR(roofline(device, Gemm{1, 1000, 1000, fp8}).value, 1e-6, 1e-8);
  EXPECT_DOUBLE_EQ(roofline(device, Gemm{1e4, 1000, 1000, fp8}).value, 2e10 / 1e14);
}

TEST(Roofline, DecodeAttentionReadsTheCacheUpToItsWindow) {
  Attention step{.sequences = 10, .cached = 999, .heads = 32, .kv_heads = 8};
  const double queries_and_outputs = 32 * 256 * 2;
  EXPECT_DOUBLE_EQ(work_of(step).traffic.value, 10 * (1000 * 8 * 256 * 2 + queries_and_outputs));
  step.window = 100;
  EXPECT_DOUBLE_EQ(work_of(step).traffic.value, 10 * (100 * 8 * 256 * 2 + queries_and_outputs));
}

TEST(Roofline, ExpertsReadAsManyAsRandomRoutingTouches) {
  std::mt19937 random(1);
  std::vector<int> order(256);
  std::iota(order.begin(), order.end(), 0);
  for (const int tokens : {1, 8, 64}) {
    constexpr int draws = 200;
    double touched = 0;
    for (int draw = 0; draw < draws; ++draw) {
      std::vector<int> picked;
      for (int token = 0; token < tokens; ++token)
        std::sample(order.begin(), order.end(), std::back_inserter(picked), 8, random);
      std::ranges::sort(picked);
      touched += static_cast<double>(std::unique(picked.begin(), picked.end()) - picked.begin()) / draws;
    }
    const Experts layer{.tokens = 1.0 * tokens, .hidden = 4096, .width = 4096, .experts = 256, .top_k = 8};
    EXPECT_NEAR(work_of(layer).traffic.value / (3.0 * 4096 * 4096 * 2) / touched, 1, 0.02) << tokens;
  }
}

TEST(Links, AnAllReduceMovesTwiceTheRingsShareOnEachTier) {
  const Device device = round_device();
  EXPECT_NEAR(transfer_of(device, Collective{.size = Bytes{80e6}, .gpus = 8}).moving.value, 350e-6, 1e-12);
  // Across two nodes, each GPU also exchanges half of its eighth, twice.
  EXPECT_NEAR(transfer_of(device, Collective{.size = Bytes{80e6}, .gpus = 16}).moving.value,
              350e-6 + 10e6 / 50e9, 1e-12);
}

TEST(Links, APairOnAMeshHasOneLinkOfSeven) {
  Device device = round_device();
  const Collective pair{.size = Bytes{80e6}, .gpus = 2};
  const Seconds switched = transfer_of(device, pair).moving;
  device.links[0].mesh = true;
  EXPECT_NEAR(transfer_of(device, pair).moving / switched, 7, 1e-9);
}

TEST(Links, AGroupBeyondTheLastTierIsRefused) {
  Device device = round_device();
  device.links.pop_back();
  EXPECT_TRUE(contains(error_of([&] { transfer_of(device, Collective{.gpus = 16}); }), "joins 16 devices"));
}

TEST(Reach, PairsAreTheSumOfEachQuerysKeys) {
  std::mt19937 random(2);
  for (int round = 0; round < 200; ++round) {
    const Reach reach{static_cast<Reach::Kind>(random() % 4), 1 + static_cast<std::int64_t>(random() % 50)};
    const auto cached = static_cast<std::int64_t>(random() % 120);
    const auto queries = 1 + static_cast<std::int64_t>(random() % 120);
    std::int64_t pairs = 0;
    for (std::int64_t t = cached + 1; t <= cached + queries; ++t) {
      std::int64_t keys = std::min(t, reach.limit);
      if (reach.kind == Reach::Kind::full) keys = t;
      if (reach.kind == Reach::Kind::chunk) keys = (t - 1) % reach.limit + 1;
      ASSERT_EQ(reach.keys(t), keys);
      pairs += keys;
    }
    ASSERT_EQ(reach.pairs(cached, queries), pairs);
  }
}

// Expected normal order statistics from Harter, Biometrika 48 (1961).
TEST(Straggler, MatchesPublishedOrderStatistics) {
  for (const auto& [n, largest] : {std::pair{2, 0.564}, {8, 1.424}, {64, 2.344}})
    EXPECT_NEAR(expected_maximum(n) / largest, 1, 0.05);
}

}  // namespace
}  // namespace servefit::test
