#pragma once

#include <array>
#include <deque>
#include <memory>
#include <mutex>

#include "cost/pricer.h"
#include "serving/curve.h"

namespace servefit {

struct SampledCurve {
  TokenCurve time;
  TokenCurve least;  ///< what no tuning may take it below
  std::array<Basis, TokenCurve::Axis::kCount> basis{};
};

struct SampledGrid {
  AttentionGrid time;
  double least_scale = 0;  ///< the factor that would bring a large call down to what the hardware allows
  std::array<std::array<Basis, AttentionGrid::Keys::kCount>, AttentionGrid::Queries::kCount> basis{};
};

/// Turns a pricer's answers into curves that never fall as work grows. Each shape is sampled once, since
/// layouts share most of theirs. Results live as long as the sampler. Safe to call from many threads.
class Sampler {
 public:
  Sampler(std::shared_ptr<const Pricer> pricer, Device device)
      : pricer_(std::move(pricer)), device_(std::move(device)) {}

  /// The time of scaled(unit, n) against n.
  const SampledCurve& curve(const Shape& unit);
  const SampledGrid& grid(const Attention& kernel);
  const Pricer& pricer() const { return *pricer_; }

 private:
  std::shared_ptr<const Pricer> pricer_;
  Device device_;
  std::mutex guard_;
  std::array<std::deque<std::pair<Shape, SampledCurve>>, std::variant_size_v<Shape>> curves_;
  std::deque<std::pair<Attention, SampledGrid>> grids_;
};

}  // namespace servefit
