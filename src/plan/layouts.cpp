#include "plan/layouts.h"

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace servefit {
namespace {

// An engine that finds less cache than one sequence of the maximum length needs will not start, and our
// estimate of its buffers is rough. So that length must fit with this much of the cache to spare.
constexpr double kSpareCacheShare = 0.1;
constexpr Bytes kLeastSpareCache = gibibytes(1);

template <class Keep>
std::vector<int> sizes_to_try(std::optional<int> pinned, int most, Keep keep) {
  if (pinned) return {*pinned};
  std::vector<int> sizes = {1};
  for (int size = 2; size <= most; ++size) {
    if (keep(size)) sizes.push_back(size);
  }
  return sizes;
}

bool is_power_of_two(int n) { return std::has_single_bit(static_cast<unsigned>(n)); }

// Experts are split by tensor only within a node's worth of GPUs; wider groups need expert parallelism.
std::vector<int> expert_widths(const Platform& platform, const PoolChoice& pins, const Layout& layout) {
  const int experts = platform.traits().routed_experts;
  if (pins.ep || experts == 0) return {pins.ep.value_or(1)};
  const int group = layout.stage_gpus();
  const int widest = std::gcd(group, experts);
  std::vector<int> widths;
  for (int ep = 1; ep <= widest; ++ep) {
    Layout trial = layout;
    trial.ep = ep;
    const bool usual = layout.dp * layout.cp == 1 || ep == widest || (ep == 1 && group <= 16);
    if (widest % ep == 0 && usual && !engine_fault(platform, trial)) widths.push_back(ep);
  }
  return widths;
}

// vLLM and SGLang split a cache by token inside a tensor-parallel group of tp x cp GPUs.
std::optional<std::string> context_fault(const Platform& platform, Role role, const Layout& layout) {
  const ModelTraits& traits = platform.traits();
  if (platform.engine() == Engine::trtllm) {
    return "TensorRT-LLM has no context parallelism that splits both prompts and the cache; try cp 1";
  }
  const bool by_heads_too = platform.engine() == Engine::vllm && role == Role::both;
  if (traits.windowed || traits.sparse_attention || (!traits.latent_attention && !by_heads_too)) {
    return fmt::format("{} cannot split this model's cache by token here; try cp 1",
                       name_of(platform.engine()));
  }
  if (layout.tp < traits.kv_heads || traits.heads % (layout.tp * layout.cp) != 0) {
    return fmt::format(
        "cp needs tp of at least the {} KV heads, and tp x cp to divide the {} heads; try cp 1",
        traits.kv_heads, traits.heads);
  }
  return {};
}

std::optional<std::string> pipeline_fault(const Platform& platform, Role role) {
  const Engine engine = platform.engine();
  const bool hybrid = platform.traits().windowed || platform.traits().recurrent;
  if (engine != Engine::trtllm && role == Role::decode) {
    return fmt::format("{} cannot hand a cache to a pipelined decode worker in general; try pp 1",
                       name_of(engine));
  }
  if (engine == Engine::vllm && role == Role::prefill && hybrid) {
    return "vLLM cannot send a windowed or recurrent cache from a pipeline; try pp 1";
  }
  if (engine == Engine::sglang && role == Role::both && platform.speculation().draft > 0) {
    return "SGLang does not speculate in a pipeline; try pp 1";
  }
  return {};
}

}  // namespace

std::optional<std::string> launch_fault(const Platform& platform, Role role, const Layout& layout,
                                        const PoolChoice& pins) {
  if (layout.cp > 1 && !pins.cp) {
    if (auto fault = context_fault(platform, role, layout)) return fault;
  }
  return layout.pp > 1 && !pins.pp ? pipeline_fault(platform, role) : std::nullopt;
}

std::optional<std::string> handoff_fault(const Worker& prefill, const Worker& decode) {
  const Engine engine = prefill.platform->engine();
  const auto [narrow, wide] =
      std::minmax({prefill.layout.tp * prefill.layout.cp, decode.layout.tp * decode.layout.cp});
  if (engine == Engine::trtllm || wide % narrow == 0) return {};
  return fmt::format("{} cannot move a cache between tp {} and tp {}; make one a multiple of the other",
                     engine == Engine::vllm ? "vLLM" : "SGLang", narrow, wide);
}

std::optional<std::string> vendor_fault(const Platform& platform) {
  const std::string& vendor = platform.device().vendor;
  if (platform.engine() != Engine::trtllm || vendor.empty() || vendor == "nvidia") return {};
  return "TensorRT-LLM runs only on NVIDIA GPUs; use another --engine";
}

int safe_length(const Worker& pool) {
  // The tightest pipeline stage depends on the length.
  const MemorySettings settings{pool.platform->engine(), pool.memory_fraction, pool.step_tokens,
                                pool.max_model_len};
  KvCache cache = budget_memory(pool.step->program(), pool.platform->device(), settings).cache;
  cache.capacity = cache.capacity - std::max(cache.capacity * kSpareCacheShare, kLeastSpareCache);
  return cache.longest_sequence(pool.max_model_len);
}

// SGLang ends a sequence two tokens short of its context, and counts draft tokens as part of it.
int reserved_tokens(const Platform& platform) {
  return platform.engine() == Engine::sglang ? std::max(2, platform.speculation().step_tokens()) : 0;
}

std::optional<std::string> engine_fault(const Platform& platform, const Layout& layout) {
  if (platform.engine() == Engine::vllm && layout.ep > 1 && layout.ep != layout.stage_gpus()) {
    return fmt::format("vLLM spreads experts over all of a stage's GPUs or not at all; try ep 1 or {}",
                       layout.stage_gpus());
  }
  if (platform.engine() == Engine::trtllm && layout.dp > 1 && layout.tp > 1) {
    return "TensorRT-LLM runs attention data-parallel or tensor-parallel, not both; try tp 1 or dp 1";
  }
  return {};
}

std::vector<Layout> candidate_layouts(const Platform& platform, const PoolChoice& pins, int sequence_length,
                                      int most_gpus) {
  const ModelTraits& traits = platform.traits();
  const double pinned =
      1.0 * pins.tp.value_or(1) * pins.pp.value_or(1) * pins.dp.value_or(1) * pins.cp.value_or(1);
  if (pinned > kMostGpus) {
    throw InputError(
        fmt::format("tp x pp x dp x cp is past the limit of {} GPUs; lower one", format_count(kMostGpus)));
  }
  const auto pinned_gpus = static_cast<int>(pinned);
  const int most = std::max(pinned_gpus, std::min(most_gpus, std::max(kLargestWorker, pins.ep.value_or(1))));
  const auto tps =
      sizes_to_try(pins.tp, 32, [&](int n) { return is_power_of_two(n) || traits.heads % n == 0; });
  const auto pps = sizes_to_try(pins.pp, 16, [](int n) { return n <= 8 || n % 4 == 0; });
  const auto cps = sizes_to_try(pins.cp, sequence_length >= kLongContext ? 8 : 1, is_power_of_two);
  // Without experts, data-parallel ranks are separate workers that wait for each other.
  const auto dps = sizes_to_try(pins.dp, traits.routed_experts > 0 ? most : 1,
                                [&](int n) { return is_power_of_two(n) || traits.routed_experts % n == 0; });
  std::vector<Layout> layouts;
  for (const int pp : pps) {
    for (const int cp : cps) {
      for (const int dp : dps) {
        for (const int tp : tps) {
          Layout layout{tp, pp, dp, cp, 1};
          if (1.0 * tp * pp * dp * cp > most) continue;
          for (const int ep : expert_widths(platform, pins, layout)) {
            layout.ep = ep;
            layouts.push_back(layout);
          }
        }
      }
    }
  }
  std::stable_sort(layouts.begin(), layouts.end(),
                   [](const Layout& a, const Layout& b) { return a.gpus() < b.gpus(); });
  return layouts;
}

std::vector<int> candidate_budgets(const Platform& platform, Role role, const PoolChoice& pins,
                                   Budgets range) {
  if (pins.step_tokens) return {*pins.step_tokens};
  const int usual = default_step_tokens(platform.engine(), platform.device(), {});
  const int decodes = pins.batch.value_or(default_batch(platform.engine(), platform.device())) *
                      platform.speculation().step_tokens();
  if (role == Role::decode) return {std::max(2048, decodes)};
  const int least = pins.batch ? decodes : 1;
  std::vector<int> budgets = {std::max(usual, least)};
  if (usual / 4 >= least) budgets.push_back(usual / 4);
  if (2 * usual > least) budgets.push_back(2 * usual);
  if (range == Budgets::with_small && role == Role::both) {
    for (const int small : {4096, 2048, 1024, 512, 256}) {
      if (small >= least && small < usual && small != usual / 4) budgets.push_back(small);
    }
  }
  return budgets;
}

}  // namespace servefit
