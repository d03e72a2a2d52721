#include "report/headline.h"

#include <fmt/core.h>

#include "base/text.h"
#include "report/deployment.h"

namespace servefit {
namespace {

Headline::Figure latency_figure(const char* label, Seconds time, std::optional<Seconds> limit,
                                const std::string& statistic) {
  return {label, format_time(time), limit ? statistic + "; limit " + format_time(*limit) : statistic};
}

}  // namespace

Headline deployment_headline(const Deployment& d, const Limits& limits, const std::string& statistic) {
  const char* tokens = d.fleet.mode() == "prefill" ? "prompt tokens" : "tokens";
  Headline headline{{{"Requests a second", format_figure(d.steady.requests_per_s),
                      fmt::format("{} {}/s a GPU", format_figure(d.tokens_per_s_per_gpu()), tokens)}}};
  const auto hourly = d.fleet.usd_per_hour();
  if (const auto usd = d.usd_per_million_tokens(); usd && hourly) {
    headline.figures.push_back(
        {fmt::format("Per million {}", tokens), format_usd(usd), format_usd(hourly) + " an hour"});
  }
  if (d.prefills())
    headline.figures.push_back(latency_figure("Time to first token", d.steady.ttft, limits.ttft, statistic));
  if (d.decodes())
    headline.figures.push_back(
        latency_figure("Time per output token", d.steady.tpot, limits.tpot, statistic));
  headline.figures.push_back({"GPUs", format_count(d.fleet.gpus()), describe_devices(d.fleet)});
  return headline;
}

}  // namespace servefit
