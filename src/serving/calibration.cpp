#include "serving/calibration.h"

#include <algorithm>

namespace servefit {
namespace {

constexpr double kOldestTrend = 1.5;  // years

const char* attention_class(const ModelTraits& traits) {
  if (traits.recurrent) return "hybrid";
  if (traits.sparse_attention) return "sparse";
  return traits.latent_attention ? "latent" : "grouped";
}

}  // namespace

Facets facets_of(Engine engine, const Device& device, const ModelTraits& traits) {
  const Dtype weights = traits.bulk.weights == Dtype::fp16 ? Dtype::bf16 : traits.bulk.weights;
  return {std::string(name_of(engine)),
          device.generation.empty() ? device.name : device.generation,
          device.name,
          attention_class(traits),
          traits.routed_experts > 0 ? "experts" : "dense",
          std::string(name_of(weights))};
}

double Calibration::age_of(std::optional<double> release) const {
  return std::clamp(newest_release - release.value_or(newest_release), 0.0, kOldestTrend);
}

Terms Calibration::terms(const Facets& facets, double age) const {
  const auto allows = [](const std::string& wanted, const std::string& value) {
    return wanted.empty() || wanted == value;
  };
  Terms sum{};
  for (const Adjustment& adjustment : adjustments) {
    if (!std::equal(adjustment.scope.begin(), adjustment.scope.end(), facets.begin(), allows)) continue;
    for (std::size_t i = 0; i < kTermCount; ++i)
      sum[i] += adjustment.logs[i] * (adjustment.per_year ? age : 1);
  }
  return sum;
}

}  // namespace servefit
