#include <algorithm>

#include "collect/grid.h"
#include "collect/peaks.h"
#include "device/device_file.h"
#include "exec/backend.h"
#include "model/resolve.h"
#include "support/support.h"

namespace servefit {
namespace {

/// Samples from a script, whose last entry repeats. Pauses are added to `paused`.
KernelTiming scripted(const std::vector<exec::Timing>& script, const StoppingRule& rule, Seconds& paused) {
  std::size_t next = 0;
  return take_samples([&] { return script[std::min(next++, script.size() - 1)]; }, rule,
                      [&](Seconds time) { paused += time; });
}

TEST(Timing, StopsWhenTheMeanIsKnownOrTimeIsUp) {
  const StoppingRule rule{10, Seconds{1}, 0.01, Seconds{1000}};
  EXPECT_FALSE(rule.is_met(std::vector<double>(9, 1)));
  EXPECT_TRUE(rule.is_met(std::vector<double>(10, 1)));
  EXPECT_FALSE(rule.is_met(std::vector<double>(50, 0.01)));
  EXPECT_TRUE(rule.is_met(std::vector<double>{100, 900, 200}));
  // A deviation of 10% needs just over 100 samples for an error of 1%.
  std::vector<double> noisy;
  while (!rule.is_met(noisy)) noisy.insert(noisy.end(), {0.9, 1.1});
  EXPECT_EQ(noisy.size(), 102U);
}

TEST(Timing, DropsThrottledSamplesAndOwnsUpWhenThatNeverEnds) {
  Seconds paused;
  const KernelTiming recovered =
      scripted({{Seconds{0.9}, 0.5}, {Seconds{0.9}, 0.74}, {Seconds{0.1}, 0.76}}, {}, paused);
  EXPECT_EQ(recovered.time.value, 0.1);
  EXPECT_EQ(recovered.dropped, 2);
  EXPECT_FALSE(recovered.throttled);
  EXPECT_GE(paused.value, 0.1);
  const KernelTiming stuck = scripted({{Seconds{0.2}, 0.5}}, {}, paused);
  EXPECT_TRUE(stuck.throttled);
  EXPECT_EQ(stuck.time.value, 0.2);
}

TEST(Timing, RunsExpertsQuantisedProductsAndCollectives) {
  const auto group = exec::open_group("cpu", std::vector{0, 0});
  const std::vector one = {exec::open_backend("cpu")};
  const StoppingRule rule{3, milliseconds(1), 1, milliseconds(1)};
  EXPECT_GE(measure_shape(one, Experts{4, 64, 64, 16, 4, 2, 2}, rule).samples, 3);
  EXPECT_GE(measure_shape(one, Gemm{2, 64, 64, {Dtype::int8, Dtype::int8}}, rule).samples, 3);
  const KernelTiming small =
      measure_shape(group, Collective{CollectiveKind::all_reduce, Bytes{512}, 2}, rule);
  EXPECT_GT(small.time.value, 0);
  EXPECT_FALSE(small.cold) << "256 copies of 1 KiB fit any cache";
  EXPECT_THROW(measure_shape(one, Gemm{1, 1 << 20, 1 << 20}, rule), ShapeRefused);
}

TEST(Peaks, AreTheBestRatesOfColdRows) {
  Peaks peaks;
  peaks.add(Gemm{1000, 1000, 1000}, {.time = microseconds(10)});
  peaks.add(Gemm{1000, 1000, 1000}, {.time = microseconds(20)});
  peaks.add(Elementwise{Bytes{3e9}}, {.time = milliseconds(1)});
  peaks.add(Elementwise{Bytes{9e9}}, {.time = milliseconds(1), .cold = false});
  peaks.add(Collective{CollectiveKind::all_reduce, Bytes{2e8}, 8}, {.time = milliseconds(1)});
  const std::string text =
      peaks.device_file("card", {.name = "Card", .compute_capability = 90, .memory_bytes = 80L << 30});
  const Device device = parse_device(parse_yaml(text, "card.yaml"), "");
  EXPECT_DOUBLE_EQ(device.matrix_peak(Dtype::bf16).value, 200e12);
  EXPECT_DOUBLE_EQ(device.bandwidth.value, 3e12);
  EXPECT_DOUBLE_EQ(device.tier_for(8)->bandwidth.value, 350e9);  // 2 x 7/8 of the buffer in that time
}

TEST(Grid, HoldsEachLayoutsKernelsOnce) {
  const std::vector<Model> twice(2, find_model({.name = "Qwen/Qwen3-0.6B"}));
  const std::vector<Shape> kernels = kernels_of(twice, 2);
  // 16 heads and 8 KV heads of 128 on a hidden size of 1024.
  for (const Shape& shape :
       {Shape{Gemm{1, 4096, 1024}}, Shape{Gemm{1, 2048, 1024}}, Shape{Attention{.heads = 8, .kv_heads = 4}},
        Shape{Collective{CollectiveKind::all_reduce, Bytes{1}, 2}}}) {
    EXPECT_EQ(std::ranges::count(kernels, shape), 1);
  }
}

}  // namespace
}  // namespace servefit
