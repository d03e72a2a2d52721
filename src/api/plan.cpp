#include "api/plan.h"

#include <fmt/core.h>

#include "base/error.h"
#include "report/plan.h"

namespace servefit {
namespace {

void bind_plan(Flags& flags, PlanOptions& options) {
  bind_platform_flags(flags, options.platform);
  flags.texts("device", "NAME", options.devices, "Catalogue names or device files; several are compared");
  bind_traffic_flags(flags, options.traffic);
  flags.integer("gpus", options.gpus, 1, kMaxGpus, "The GPU budget (default: rank by requests/s per GPU)");
  flags.latency("ttft", options.limits.ttft, "Limit on the time to the first token");
  flags.latency("tpot", options.limits.tpot, "Limit on the time per output token");
  flags.latency("e2e", options.limits.e2e, "Limit on a request's whole time");
  flags.custom(
      "mode", "NAME", "both (default), agg, disagg, or one phase alone: prefill or decode",
      [&options](const std::string& name) {
        constexpr std::array<std::string_view, 5> modes = {"both", "agg", "disagg", "prefill", "decode"};
        options.mode = static_cast<PlanMode>(choose("mode", name, modes));
      });
  flags.custom("rank", "NAME", "throughput (default) or cost", [&options](const std::string& name) {
    constexpr std::array<std::string_view, 2> rankings = {"throughput", "cost"};
    options.ranking = static_cast<Ranking>(choose("ranking", name, rankings));
  });
  flags.toggle("all", options.all, "List every candidate and every rejected layout");
  flags.toggle("explain", options.explain, "Show where the winner's time and memory go");
  bind_pool_flags(flags, options.pools);
  bind_launch_flags(flags, options.launch);
}

PlanMode mode_of(const PlanOptions& options) {
  const PoolFlags& pools = options.pools;
  const bool prefill = pools.prefill.any() || !pools.prefill_device.empty();
  const bool decode = pools.decode.any() || !pools.decode_device.empty();
  const PlanMode mode = options.mode.value_or(prefill || decode ? PlanMode::disagg : PlanMode::both);
  if ((prefill && (mode == PlanMode::agg || mode == PlanMode::decode)) ||
      (decode && (mode == PlanMode::agg || mode == PlanMode::prefill))) {
    throw InputError(fmt::format("this --mode has no {0} pool; drop the --{0}-… flags or change the mode",
                                 prefill && mode != PlanMode::prefill ? "prefill" : "decode"));
  }
  return mode;
}

// Loads each distinct device once, and gives each role its own.
void load_spaces(const PlanOptions& options, PlanRequest& request) {
  std::vector<std::string> names;
  for (const std::string& given : options.devices) {
    for (const std::string_view name : split(given, ',')) names.emplace_back(trim(name));
  }
  const std::size_t shared = names.size();
  const PoolFlags& pools = options.pools;
  for (const std::string& name : {pools.prefill_device, pools.decode_device}) {
    if (!name.empty()) names.push_back(name);
  }
  auto platforms = make_platforms(options.platform, names);
  for (std::size_t i = 0; i < platforms.size(); ++i) {
    const auto same = [&](const auto& other) {
      return other->origin().device == platforms[i]->origin().device;
    };
    const auto first = std::find_if(platforms.begin(), platforms.end(), same);
    if (i < shared && *first == platforms[i]) request.both.platforms.push_back(*first);
    platforms[i] = *first;
  }
  request.both.pins = pools.both;
  request.prefill = {pools.prefill_device.empty() ? request.both.platforms : std::vector{platforms[shared]},
                     pools.prefill.over(pools.both)};
  request.decode = {pools.decode_device.empty() ? request.both.platforms : std::vector{platforms.back()},
                    pools.decode.over(pools.both)};

  const PlanMode mode = request.mode;
  if ((request.both.platforms.empty() && mode == PlanMode::both) ||
      (request.prefill.platforms.empty() && mode != PlanMode::decode) ||
      (request.decode.platforms.empty() && mode != PlanMode::prefill)) {
    throw InputError("--device is missing; `servefit devices` lists them");
  }
  for (const auto& platform : platforms) {
    if (options.ranking == Ranking::cost && !platform->device().price) {
      throw InputError(
          fmt::format("--rank cost needs a price for {0}; add --price {0}=USD", platform->device().name));
    }
  }
}

Outcome run_plan(const PlanOptions& options, const Progress& /*progress*/) {
  Outcome outcome;
  const auto report = std::make_shared<PlanReport>(
      PlanReport{make_plan_request(options, outcome.warnings), {}, options.all, options.explain});
  report->plan = find_plan(report->request);
  outcome.status = report->plan.plans.empty() ? 1 : 0;
  if (outcome.status != 0)
    outcome.warnings.push_back("no deployment meets the limits. " + report->plan.advice);
  write_launch(options.launch, report->plan.best(), outcome.warnings);
  outcome.json = [report] { return to_json(*report); };
  outcome.records = [report] { return plan_records(to_json(*report)); };
  outcome.page = [report](bool full) { return plan_page(*report, full); };
  return outcome;
}

}  // namespace

PlanRequest make_plan_request(const PlanOptions& options, std::vector<std::string>& warnings) {
  PlanRequest request{.limits = options.limits,
                      .gpus = options.gpus,
                      .mode = mode_of(options),
                      .ranking = options.ranking,
                      .memory_fraction = options.platform.memory_fraction,
                      .max_model_len = options.pools.max_model_len};
  load_spaces(options, request);
  if (options.all) request.kept_splits = std::numeric_limits<std::size_t>::max();

  TrafficOptions lengths = options.traffic;
  if (request.mode == PlanMode::prefill && !lengths.osl) lengths.osl = 1;
  request.traffic = make_traffic(lengths, request.any_platform());
  if (request.max_model_len && *request.max_model_len < request.traffic.length()) {
    throw InputError(fmt::format("--max-model-len must hold the prompt and output: at least {}",
                                 request.traffic.length()));
  }
  if (request.traffic.osl < 2 && (request.mode == PlanMode::disagg || request.mode == PlanMode::decode)) {
    throw InputError("a decode pool has nothing to do with --osl 1; raise it, or use --mode prefill");
  }
  if (request.mode == PlanMode::prefill && std::exchange(request.limits.tpot, std::nullopt)) {
    warnings.emplace_back("--tpot does not limit a prefill pool alone");
  }
  if (request.mode == PlanMode::decode && std::exchange(request.limits.ttft, std::nullopt)) {
    warnings.emplace_back("--ttft does not limit a decode pool alone");
  }
  return request;
}

Command plan_command() {
  return {"plan",
          "Find the deployment that carries the most traffic within latency limits",
          {"servefit plan --model Qwen/Qwen3-32B-FP8 --device h200_sxm --engine trtllm --gpus 32 --isl 4000 "
           "--osl 500 --ttft 300 --tpot 10",
           "servefit plan --model Llama-3.1-70B --device h100_sxm h200_sxm b200_sxm --rank cost --isl 1024 "
           "--osl 1024 --tpot 30"},
          invocation<PlanOptions>(bind_plan, run_plan)};
}

}  // namespace servefit
