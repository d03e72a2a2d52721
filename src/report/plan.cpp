#include "report/plan.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "plan/totals.h"
#include "report/deployment.h"
#include "report/explanation.h"
#include "report/headline.h"

namespace servefit {
namespace {

constexpr std::size_t kScreenRows = 6;
constexpr std::size_t kPeriodRows = 12;
constexpr std::size_t kObstacleRows = 20;

template <class Name>
std::vector<std::string> distinct_names(const PlanRequest& request, Name name_of_platform) {
  std::vector<std::string> names;
  for (const RoleSpace* space : {&request.prefill, &request.decode}) {
    for (const auto& platform : space->platforms) {
      std::string name(name_of_platform(*platform));
      if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
    }
  }
  return names;
}

std::vector<std::string> device_names(const PlanRequest& request) {
  return distinct_names(request, [](const Platform& platform) { return platform.device().name; });
}

std::vector<std::string> engine_names(const PlanRequest& request) {
  return distinct_names(request, [](const Platform& platform) { return name_of(platform.engine()); });
}

std::string describe_hardware(const PlanRequest& request) {
  std::vector<std::string> names = device_names(request);
  if (request.owned.empty())
    return fmt::format("{}{}", request.gpus ? format_count(*request.gpus) + " " : "",
                       fmt::join(names, " or "));
  for (std::string& name : names) name = fmt::format("{} {}", format_count(request.owned.at(name)), name);
  return fmt::format("{}", fmt::join(names, " and "));
}

std::string plan_title(const PlanRequest& request) {
  const Platform& platform = request.any_platform();
  const Trace* trace = request.demand ? request.demand->workload.trace.get() : nullptr;
  Traffic traffic = request.traffic;
  if (trace != nullptr) traffic.prefix = request.demand->workload.prefix;
  std::string title = describe_job(platform, describe_hardware(request), traffic);
  const std::string engine = fmt::format(" with {}: ", name_of(platform.engine()));
  title.replace(
      title.rfind(engine), engine.size(),
      fmt::format(" with {}: {}", fmt::join(engine_names(request), " or "),
                  trace != nullptr ? fs::path(trace->name).filename().string() + ", on average " : ""));
  if (request.rate) title += fmt::format(", {:.4g} requests/s", *request.rate);
  const std::string at = request.demand ? fmt::format("p{:g} ", request.demand->percentile) : "";
  for (const auto& [name, limit] :
       {std::pair{"TTFT", request.limits.ttft}, std::pair{"TPOT", request.limits.tpot},
        std::pair{"end to end", request.limits.e2e}}) {
    if (limit) title += fmt::format(", {}{} {:g} ms", at, name, to_ms(*limit));
  }
  return title;
}

std::string mode_in_words(const Fleet& fleet) {
  if (fleet.mode() == "agg") return "aggregated";
  return fleet.mode() == "disagg" ? "disaggregated" : fmt::format("{} alone", fleet.mode());
}

std::string recommendation(const PlanRequest& request, std::span<const Planned> winners) {
  const FleetTotals totals = totals_of(winners);
  const char* aim = request.rate ? "Fewest GPUs" : (request.gpus ? "Best" : "Best per GPU");
  const Fleet& fleet = winners.front().fleet;
  std::string what = winners.size() > 1 ? fmt::format("{} deployments side by side, carrying {} requests/s",
                                                      winners.size(), format_figure(totals.requests_per_s))
                                        : fmt::format("{}, {}", mode_in_words(fleet), describe(fleet));
  if (winners.size() == 1 && engine_names(request).size() > 1)
    what += fmt::format(" under {}", name_of(winners.front().platform().engine()));
  const std::string budget =
      request.gpus && totals.gpus < *request.gpus ? " of " + format_count(*request.gpus) : "";
  return fmt::format("{}: {}, on {}{} GPU{}.", request.ranking == Ranking::cost ? "Cheapest" : aim, what,
                     format_count(totals.gpus), budget, totals.gpus == 1 && budget.empty() ? "" : "s");
}

// "2 nodes, 11.2 kW of GPU power, $40,400 a month".
std::string describe_footprint(const PlanRequest& request, const FleetTotals& totals) {
  std::string text = fmt::format("{} node{}", format_count(totals.nodes), totals.nodes == 1 ? "" : "s");
  if (totals.kilowatts) text += fmt::format(", {} kW of GPU power", format_figure(*totals.kilowatts));
  if (const auto usd = totals.usd_per_month())
    text += fmt::format(", ${} a month{}", format_count(*usd), request.whole_nodes ? " for whole nodes" : "");
  return text;
}

std::string describe_tails(const Planned& planned, const Tails& tails) {
  std::string text;
  if (planned.prefills()) text += fmt::format("TTFT {}, ", format_time(tails.at_percentile.ttft));
  if (planned.decodes()) text += fmt::format("TPOT {}, ", format_time(tails.at_percentile.tpot));
  text += fmt::format("end to end {}, over {} requests", format_time(tails.at_percentile.e2e),
                      format_count(static_cast<double>(tails.requests)));
  if (tails.rejected > 0)
    text += fmt::format("; {} rejected as too long", format_count(static_cast<double>(tails.rejected)));
  return text;
}

void add_winners(Page& page, const PlanRequest& request, std::span<const Planned> winners) {
  Facts facts;
  for (const Planned& planned : winners) {
    Page own;
    add_deployment(own, planned);
    if (winners.size() > 1) {
      facts.rows.emplace_back(
          fmt::format("part {}", &planned - winners.data() + 1),
          fmt::format("{:.1f}% of the traffic, under {}",
                      100 * planned.steady.requests_per_s / totals_of(winners).requests_per_s,
                      name_of(planned.platform().engine())));
    }
    std::ranges::move(std::get<Facts>(own.blocks.front()).rows, std::back_inserter(facts.rows));
    if (request.demand && planned.tails)
      facts.rows.emplace_back(fmt::format("p{:g}", request.demand->percentile),
                              describe_tails(planned, *planned.tails));
  }
  const FleetTotals totals = totals_of(winners);
  const std::string down =
      fmt::format("{} worker{}{} down", request.spare, request.spare == 1 ? "" : "s",
                  winners.size() + winners.front().fleet.pools.size() > 2 ? " of each pool" : "");
  if (const auto headroom = totals.headroom(); headroom && request.rate) {
    facts.rows.emplace_back("headroom",
                            fmt::format("{:.0f}%: the limits hold up to {} requests/s{}", 100 * *headroom,
                                        format_figure(totals.capacity_per_s.value_or(0)),
                                        request.spare > 0 ? " with " + down : ""));
  } else if (request.spare > 0) {
    facts.rows.emplace_back("spares", "the limits hold at this rate with " + down);
  }
  facts.rows.emplace_back("takes", describe_footprint(request, totals));
  page.add(std::move(facts));
}

// What sets a deployment apart from those of other hardware and engines in the search.
std::string platform_label(const PlanRequest& request, const Deployment& d) {
  const std::string devices = device_names(request).size() > 1 ? describe_devices(d.fleet) : "";
  const std::string_view engine = engine_names(request).size() > 1 ? name_of(d.platform().engine()) : "";
  return std::string(trim(fmt::format("{} {}", devices, engine)));
}

// The best of each mode and platform, then the runners-up of each in turn, in the order of the ranking.
std::vector<const Planned*> screen_rows(const PlanRequest& request, const Plan& plan) {
  std::map<std::string, std::size_t> seen;
  std::vector<std::pair<std::size_t, const Planned*>> placed;
  for (const Planned& d : plan.plans) {
    const bool mixed = d.fleet.pools.front().platform != d.fleet.pools.back().platform;
    placed.emplace_back(seen[mixed ? "mixed" : platform_label(request, d).append(d.fleet.mode())]++, &d);
  }
  std::ranges::sort(placed);
  placed.resize(std::min(placed.size(), std::max(kScreenRows, seen.size())));
  std::vector<const Planned*> rows;
  rows.reserve(placed.size());
  for (const auto& [place, d] : placed) rows.push_back(d);
  std::ranges::sort(rows);
  return rows;
}

Table plans_table(const PlanRequest& request, const std::vector<const Planned*>& rows) {
  Table table{{}, {rows.size(), std::vector<std::string>()}};
  const auto column = [&](std::string name, auto cell) {
    table.columns.push_back(std::move(name));
    for (std::size_t i = 0; i < rows.size(); ++i) table.rows[i].emplace_back(cell(*rows[i]));
  };
  const auto latencies = [](const Planned& d) { return d.tails ? d.tails->at_percentile : d.steady; };
  if (!platform_label(request, *rows.front()).empty())
    column(device_names(request).size() > 1 ? "device" : "engine",
           [&](const Planned& d) { return platform_label(request, d); });
  column("mode", [](const Planned& d) { return d.fleet.mode(); });
  column("workers", [](const Planned& d) {
    std::vector<std::string> pools;
    for (const Worker& pool : d.fleet.pools)
      pools.push_back(fmt::format("{} x {}", pool.count, describe(pool.layout)));
    return fmt::format("{}", fmt::join(pools, " + "));
  });
  column("batch", [](const Planned& d) { return std::to_string(d.fleet.pools.back().batch); });
  column("GPUs", [](const Planned& d) { return format_count(d.fleet.gpus()); });
  if (request.rate) {
    column("$/month", [](const Planned& d) {
      const auto usd = totals_of({&d, 1}).usd_per_month();
      return usd ? "$" + format_count(*usd) : "-";
    });
  } else {
    column("req/s", [](const Planned& d) { return format_figure(d.steady.requests_per_s); });
    column(request.mode == PlanMode::prefill ? "prompt tok/s/GPU" : "tok/s/GPU",
           [](const Planned& d) { return format_figure(d.tokens_per_s_per_gpu()); });
  }
  const std::string at = request.demand ? fmt::format("p{:g} ", request.demand->percentile) : "";
  column(at + "TTFT ms",
         [&](const Planned& d) { return d.prefills() ? format_figure(to_ms(latencies(d).ttft)) : "-"; });
  column(at + "TPOT ms",
         [&](const Planned& d) { return d.decodes() ? format_figure(to_ms(latencies(d).tpot)) : "-"; });
  column("$/Mtok", [](const Planned& d) { return format_usd(d.usd_per_million_tokens()); });
  return table;
}

Chart frontier_chart(const PlanRequest& request, const Plan& plan) {
  Chart chart{{"tokens/s per user"}, {request.gpus ? "tokens/s per GPU of the budget" : "tokens/s per GPU"}};
  if (request.limits.tpot) chart.x.limit = 1 / request.limits.tpot->value;
  for (const Deployment& d : plan.frontier) {
    const std::string name(trim(fmt::format("{} {}", d.fleet.mode(), platform_label(request, d))));
    if (chart.series.empty() || chart.series.back().name != name) chart.series.push_back({name});
    chart.series.back().points.push_back(
        {1 / d.steady.tpot.value, d.tokens_per_s() / request.gpus.value_or(d.fleet.gpus()),
         fmt::format("{}, batch {}: TTFT {}, TPOT {}", describe(d.fleet), d.fleet.pools.back().batch,
                     format_time(d.steady.ttft), format_time(d.steady.tpot))});
  }
  return chart;
}

// A few periods fit a table; many are a chart.
void add_periods(Page& page, const std::vector<PeriodNeed>& periods, bool everything) {
  Table table{{"from", "requests", "req/s", "workers", "GPUs"}, {}};
  Chart chart{{"hours into the trace"}, {"GPUs needed"}, {{"GPUs"}}};
  for (const PeriodNeed& period : periods) {
    const auto seconds = std::llround(period.start.value);
    const bool holds = !period.workers.empty();
    table.rows.push_back(
        {fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
         format_count(static_cast<double>(period.requests)), format_figure(period.requests_per_s),
         holds ? fmt::format("{}", fmt::join(period.workers, " + ")) : "none hold the limits",
         holds ? format_count(period.gpus) : "-"});
    if (holds) chart.series.front().points.push_back({period.start.value / 3600, 1.0 * period.gpus});
  }
  page.add(Heading{"Each period of the trace on its own"});
  if (periods.size() > kPeriodRows) page.add(std::move(chart));
  if (periods.size() <= kPeriodRows || everything) page.add(std::move(table));
}

Table obstacles_table(const Plan& plan) {
  Table table{{"request", "prompt tokens", "output tokens", "TTFT alone"}, {}};
  for (const Obstacle& obstacle :
       std::span(plan.obstacles).first(std::min(kObstacleRows, plan.obstacles.size()))) {
    table.rows.push_back({std::to_string(obstacle.index), format_count(obstacle.input),
                          format_count(obstacle.output),
                          obstacle.least_ttft ? format_time(*obstacle.least_ttft) : "rejected"});
  }
  return table;
}

Table rejections_table(const PlanRequest& request, const Plan& plan) {
  const bool engines = engine_names(request).size() > 1;
  Table table{{"device", "role", "layout", "reason"}, {}};
  for (const Rejection& r : plan.rejected) {
    table.rows.push_back({engines ? fmt::format("{} {}", r.device, name_of(r.engine)) : r.device,
                          std::string(name_of(r.role)), describe(r.layout), r.reason});
  }
  return table;
}

std::string describe_balance(const Balance& balance) {
  const double ratio = balance.decode_per_s / balance.prefill_per_s;
  return fmt::format(
      "In the best disaggregated plan a prefill worker carries up to {} requests/s and a decode worker {}: "
      "they balance at prefill:decode = {}:{}.",
      format_figure(balance.prefill_per_s), format_figure(balance.decode_per_s),
      ratio > 1 ? format_figure(ratio) : "1", ratio > 1 ? "1" : format_figure(1 / ratio));
}

std::string describe_effort(const Plan& plan, bool everything) {
  const auto count = [](auto n) { return format_count(static_cast<double>(n)); };
  return fmt::format("Priced {} candidates{} and rejected {} layouts{}.", count(plan.candidates),
                     plan.simulations > 0 ? fmt::format(", ran {} simulations", count(plan.simulations)) : "",
                     count(plan.rejected.size()),
                     everything ? "" : "; --all lists them, --explain shows the winner's parts");
}

void add_answer(Page& page, const PlanReport& report, bool full) {
  const PlanRequest& request = report.request;
  const Plan& plan = report.plan;
  if (plan.winners().empty()) {
    page.add(Paragraph{"No deployment meets the limits. " + plan.advice, Paragraph::Tone::lead});
    if (!plan.nearest) return;
    page.add(Heading{"Nearest miss"});
    add_deployment(page, *plan.nearest);
    return;
  }
  page.add(Paragraph{recommendation(request, plan.winners()), Paragraph::Tone::lead});
  if (full && plan.parts.empty()) {
    Deployment judged = *plan.best();
    if (const auto& tails = plan.best()->tails) {
      judged.steady.ttft = tails->at_percentile.ttft;
      judged.steady.tpot = tails->at_percentile.tpot;
      judged.steady.e2e = tails->at_percentile.e2e;
    }
    page.add(deployment_headline(judged, request.limits,
                                 request.demand ? fmt::format("p{:g}", request.demand->percentile) : "mean"));
  }
  add_winners(page, request, plan.winners());
  std::vector<const Planned*> rows;
  for (const Planned& d : plan.plans) rows.push_back(&d);
  if (!rows.empty()) page.add(plans_table(request, report.all || full ? rows : screen_rows(request, plan)));
  if (!plan.advice.empty()) page.add(Paragraph{plan.advice});
}

}  // namespace

Page plan_page(const PlanReport& report, bool full) {
  const PlanRequest& request = report.request;
  const Plan& plan = report.plan;
  const bool everything = report.all || full;
  const Deployment* nearest = plan.nearest ? &*plan.nearest : nullptr;
  const Deployment* shown = plan.winners().empty() ? nearest : plan.winners().data();
  Page page{plan_title(request)};
  add_answer(page, report, full);
  if (!plan.frontier.empty()) page.add(frontier_chart(request, plan));
  if (!plan.periods.empty()) add_periods(page, plan.periods, everything);
  if (shown != nullptr && (report.explain || full)) add_explanation(page, *shown);
  if (everything && !plan.obstacles.empty()) {
    page.add(Heading{"The longest requests in the way"});
    page.add(obstacles_table(plan));
  }
  if (everything && !plan.rejected.empty()) {
    page.add(Heading{"Rejected layouts"});
    page.add(rejections_table(request, plan));
  }
  if (plan.balance && ((!request.gpus && !request.rate) || full))
    page.add(Paragraph{describe_balance(*plan.balance), Paragraph::Tone::note});
  if (request.rate && !request.demand) {
    page.add(
        Paragraph{"These are means under an even load. Requests that arrive at random queue more; "
                  "--percentile 99 sizes for them.",
                  Paragraph::Tone::note});
  }
  if (shown != nullptr) add_assumptions(page, *shown);
  page.add(Paragraph{describe_effort(plan, everything), Paragraph::Tone::note});
  return page;
}

}  // namespace servefit
