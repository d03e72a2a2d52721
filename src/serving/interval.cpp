// Nothing measures the error of what was never measured. Each extrapolation is assumed to add an independent
// error as large as the measured one, so k of them widen a band's logarithm by sqrt(1 + k).
#include "serving/interval.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"

namespace servefit {
namespace {

// All but three fitted runs were on NVIDIA's GPUs. Of the 21 times that we have from other vendors' devices,
// nine in ten took at most about twice the prediction.
constexpr double kOtherVendorsHigh = 2;

bool is_unmeasured(const Platform& platform, Facet facet, const std::vector<std::string>& known) {
  return std::ranges::find(known, platform.facet(facet)) == known.end();
}

}  // namespace

std::vector<std::string> extrapolations(const Platform& platform, const Layout& layout, int prompt_tokens,
                                        const MeasuredRange& range) {
  std::vector<std::string> found;
  if (is_unmeasured(platform, Facet::generation, range.generations))
    found.push_back("the device " + platform.device().name);
  if (is_unmeasured(platform, Facet::attention, range.attention))
    found.push_back(platform.facet(Facet::attention) + " attention");
  if (layout.pp > 1 && !range.pipeline) found.emplace_back("pipeline stages");
  if (layout.cp > 1) found.emplace_back("context parallelism");
  if (layout.tp > range.widest_tp) found.push_back(fmt::format("tp above {}", range.widest_tp));
  if (platform.speculation().draft > 0) found.emplace_back("speculative decoding");
  if (platform.images().per_request > 0) found.emplace_back("images");
  if (prompt_tokens > range.longest_prompt)
    found.push_back(fmt::format("prompts over {} tokens", format_count(range.longest_prompt)));
  return found;
}

bool rests_on_data_sheet(const Platform& platform, const MeasuredRange& range) {
  return platform.device().vendor != "nvidia" &&
         is_unmeasured(platform, Facet::generation, range.generations);
}

ErrorBands widened(const ErrorBands& bands, std::size_t extrapolations) {
  if (extrapolations == 0) return bands;
  // An extrapolation may err either way, whatever the lean of the measured errors.
  const auto widen = [&](const ErrorBand& band) {
    const double added =
        static_cast<double>(extrapolations) * std::pow(std::log(band.high / band.low) / 2, 2);
    const auto reach = [&](double end) { return std::sqrt(std::pow(std::log(end), 2) + added); };
    return ErrorBand{std::exp(-reach(band.low)), std::exp(reach(band.high))};
  };
  return {widen(bands.ttft), widen(bands.tpot)};
}

Confidence confidence_of(const Fleet& fleet, int prompt_tokens) {
  return confidence_of(fleet, prompt_tokens, fleet.pools.front().platform->calibration());
}

Confidence confidence_of(const Fleet& fleet, int prompt_tokens, const Calibration& calibration) {
  Confidence confidence;
  for (const Worker& pool : fleet.pools) {
    for (std::string& what : extrapolations(*pool.platform, pool.layout, prompt_tokens, calibration.range)) {
      auto& listed = confidence.extrapolated;
      if (std::find(listed.begin(), listed.end(), what) == listed.end()) listed.push_back(std::move(what));
    }
  }
  const Worker& first = fleet.pools.front();
  confidence.bands = widened(first.role == Role::both ? calibration.aggregated : calibration.disaggregated,
                             confidence.extrapolated.size());
  for (const Worker& pool : fleet.pools) {
    if (!rests_on_data_sheet(*pool.platform, calibration.range)) continue;
    for (ErrorBand* band : {&confidence.bands.ttft, &confidence.bands.tpot})
      band->high = std::max(band->high, kOtherVendorsHigh);
  }
  return confidence;
}

}  // namespace servefit
