#include "report/plan.h"

#include <fmt/format.h>

#include <map>

#include "base/text.h"
#include "report/deployment.h"
#include "report/explanation.h"
#include "report/headline.h"

namespace servefit {
namespace {

constexpr std::size_t kScreenRows = 6;

std::vector<std::string> device_names(const PlanRequest& request) {
  std::vector<std::string> names;
  for (const RoleSpace* space : {&request.prefill, &request.decode}) {
    for (const auto& platform : space->platforms) {
      const std::string& name = platform->device().name;
      if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
    }
  }
  return names;
}

std::string plan_title(const PlanRequest& request) {
  const std::string budget = request.gpus ? format_count(*request.gpus) + " " : "";
  std::string title =
      describe_job(request.any_platform(),
                   fmt::format("{}{}", budget, fmt::join(device_names(request), " or ")), request.traffic);
  for (const auto& [name, limit] :
       {std::pair{"TTFT", request.limits.ttft}, std::pair{"TPOT", request.limits.tpot},
        std::pair{"end to end", request.limits.e2e}}) {
    if (limit) title += fmt::format(", {} {:g} ms", name, to_ms(*limit));
  }
  return title;
}

std::string mode_in_words(const Fleet& fleet) {
  if (fleet.mode() == "agg") return "aggregated";
  return fleet.mode() == "disagg" ? "disaggregated" : fmt::format("{} alone", fleet.mode());
}

std::string recommendation(const PlanRequest& request, const Deployment& best) {
  const int gpus = best.fleet.gpus();
  const char* aim = request.ranking == Ranking::cost ? "Cheapest" : (request.gpus ? "Best" : "Best per GPU");
  const std::string budget = request.gpus && gpus < *request.gpus ? " of " + format_count(*request.gpus) : "";
  return fmt::format("{}: {}, {}, on {}{} GPU{}.", aim, mode_in_words(best.fleet), describe(best.fleet),
                     format_count(gpus), budget, gpus == 1 && budget.empty() ? "" : "s");
}

std::string group_of(const Deployment& d) {
  return fmt::format("{} {}", d.fleet.mode(), describe_devices(d.fleet));
}

// The best of each mode and device, then the runners-up of each in turn, in the order of the ranking.
std::vector<const Deployment*> screen_rows(const Plan& plan) {
  std::map<std::string, std::size_t> seen;
  std::vector<std::pair<std::size_t, const Deployment*>> placed;
  for (const Deployment& d : plan.plans) {
    const bool mixed = d.fleet.pools.front().platform != d.fleet.pools.back().platform;
    placed.emplace_back(seen[mixed ? "mixed" : group_of(d)]++, &d);
  }
  std::sort(placed.begin(), placed.end());
  placed.resize(std::min(placed.size(), std::max(kScreenRows, seen.size())));
  std::vector<const Deployment*> rows;
  rows.reserve(placed.size());
  for (const auto& [place, d] : placed) rows.push_back(d);
  std::sort(rows.begin(), rows.end());
  return rows;
}

Table plans_table(const PlanRequest& request, const std::vector<const Deployment*>& rows) {
  const bool several = device_names(request).size() > 1;
  Table table{
      {"mode", "workers", "batch", "GPUs", "req/s",
       request.mode == PlanMode::prefill ? "prompt tok/s/GPU" : "tok/s/GPU", "TTFT ms", "TPOT ms", "$/Mtok"},
      {}};
  if (several) table.columns.insert(table.columns.begin(), "device");
  for (const Deployment* d : rows) {
    std::vector<std::string> workers;
    for (const Worker& pool : d->fleet.pools)
      workers.push_back(fmt::format("{} x {}", pool.count, describe(pool.layout)));
    auto& row = table.rows.emplace_back(std::vector<std::string>{
        std::string(d->fleet.mode()), fmt::format("{}", fmt::join(workers, " + ")),
        std::to_string(d->fleet.pools.back().batch), format_count(d->fleet.gpus()),
        format_figure(d->steady.requests_per_s), format_figure(d->tokens_per_s_per_gpu()),
        d->prefills() ? format_figure(to_ms(d->steady.ttft)) : "-",
        d->decodes() ? format_figure(to_ms(d->steady.tpot)) : "-", format_usd(d->usd_per_million_tokens())});
    if (several) row.insert(row.begin(), describe_devices(d->fleet));
  }
  return table;
}

Chart frontier_chart(const PlanRequest& request, const Plan& plan) {
  Chart chart{{"tokens/s per user"}, {request.gpus ? "tokens/s per GPU of the budget" : "tokens/s per GPU"}};
  if (request.limits.tpot) chart.x.limit = 1 / request.limits.tpot->value;
  const bool several = device_names(request).size() > 1;
  for (const Deployment& d : plan.frontier) {
    const std::string name = several ? group_of(d) : std::string(d.fleet.mode());
    if (chart.series.empty() || chart.series.back().name != name) chart.series.push_back({name});
    chart.series.back().points.push_back(
        {1 / d.steady.tpot.value, d.tokens_per_s() / request.gpus.value_or(d.fleet.gpus()),
         fmt::format("{}, batch {}: TTFT {}, TPOT {}", describe(d.fleet), d.fleet.pools.back().batch,
                     format_time(d.steady.ttft), format_time(d.steady.tpot))});
  }
  return chart;
}

Table rejections_table(const Plan& plan) {
  Table table{{"device", "role", "layout", "reason"}, {}};
  for (const Rejection& r : plan.rejected)
    table.rows.push_back({r.device, std::string(name_of(r.role)), describe(r.layout), r.reason});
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

Node frontier_point_json(const Deployment& d) {
  return Node::map({{"mode", d.fleet.mode()},
                    {"device", describe_devices(d.fleet)},
                    {"layout", describe(d.fleet)},
                    {"gpus", d.fleet.gpus()},
                    {"concurrency", d.steady.concurrency},
                    {"ttft_ms", to_ms(d.steady.ttft)},
                    {"tpot_ms", to_ms(d.steady.tpot)},
                    {"tokens_per_s_per_gpu", d.tokens_per_s_per_gpu()},
                    {"tokens_per_s_per_user", 1 / d.steady.tpot.value},
                    {"usd_per_million_tokens", d.usd_per_million_tokens()}});
}

}  // namespace

Node to_json(const PlanReport& report) {
  const Plan& plan = report.plan;
  Node json = Node::map({{"best", plan.best() != nullptr ? to_json(*plan.best()) : Node()}});
  if (report.explain && plan.best() != nullptr) json.set("explain", explanation_json(*plan.best()));
  json.set("plans", Node::list_of(plan.plans, [](const Deployment& d) { return to_json(d); }));
  json.set("rejected", Node::list_of(plan.rejected, [](const Rejection& r) {
             return Node::map({{"device", r.device},
                               {"role", name_of(r.role)},
                               {"tp", r.layout.tp},
                               {"pp", r.layout.pp},
                               {"dp", r.layout.dp},
                               {"cp", r.layout.cp},
                               {"ep", r.layout.ep},
                               {"reason", r.reason}});
           }));
  json.set("candidates", plan.candidates);
  json.set("frontier", Node::list_of(plan.frontier, frontier_point_json));
  json.set("balance",
           plan.balance
               ? Node::map({{"prefill_requests_per_s", plan.balance->prefill_per_s},
                            {"decode_requests_per_s", plan.balance->decode_per_s},
                            {"prefill_per_decode", plan.balance->decode_per_s / plan.balance->prefill_per_s}})
               : Node());
  json.set("nearest", plan.nearest ? to_json(*plan.nearest) : Node());
  json.set("advice", plan.advice.empty() ? Node() : Node(plan.advice));
  return json;
}

Page plan_page(const PlanReport& report, bool full) {
  const auto& [request, plan, all, explain] = report;
  Page page{plan_title(request)};
  const Deployment* shown = plan.best() != nullptr ? plan.best() : (plan.nearest ? &*plan.nearest : nullptr);
  if (plan.best() != nullptr) {
    page.add(Paragraph{recommendation(request, *shown), Paragraph::Tone::lead});
    if (full) page.add(deployment_headline(*shown, request.limits));
    add_deployment(page, *shown);
    std::vector<const Deployment*> rows;
    for (const Deployment& d : plan.plans) rows.push_back(&d);
    page.add(plans_table(request, all || full ? rows : screen_rows(plan)));
  } else {
    page.add(Paragraph{"No deployment meets the limits. " + plan.advice, Paragraph::Tone::lead});
    if (shown != nullptr) {
      page.add(Heading{"Nearest miss"});
      add_deployment(page, *shown);
    }
  }
  if (!plan.frontier.empty()) page.add(frontier_chart(request, plan));
  if (shown != nullptr && (explain || full)) add_explanation(page, *shown);
  if ((all || full) && !plan.rejected.empty()) {
    page.add(Heading{"Rejected layouts"});
    page.add(rejections_table(plan));
  }
  if (plan.balance && (!request.gpus || full))
    page.add(Paragraph{describe_balance(*plan.balance), Paragraph::Tone::note});
  if (shown != nullptr) add_assumptions(page, *shown);
  page.add(Paragraph{fmt::format("Priced {} candidates and rejected {} layouts{}.",
                                 format_count(static_cast<double>(plan.candidates)),
                                 format_count(static_cast<double>(plan.rejected.size())),
                                 all || full ? "" : "; --all lists them, --explain shows the winner's parts"),
                     Paragraph::Tone::note});
  return page;
}

}  // namespace servefit
