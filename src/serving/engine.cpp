// Defaults are those of vLLM 0.22 to 0.32, SGLang 0.5.16 and TensorRT-LLM 1.3.
#include "serving/engine.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace servefit {
namespace {

constexpr std::array<std::string_view, 3> kEngineNames = {"vllm", "sglang", "trtllm"};

// vLLM raises its limits from 70 GiB, except on the A100.
bool is_large_for_vllm(const Device& device) {
  return device.memory >= gibibytes(70) && device.generation != "ampere";
}

}  // namespace

std::string_view name_of(Engine engine) { return kEngineNames.at(static_cast<std::size_t>(engine)); }

Engine parse_engine(std::string_view name) {
  if (name_key(name) == "tensorrtllm") return Engine::trtllm;
  return static_cast<Engine>(choose("engine", name, kEngineNames));
}

EngineRules rules_of(Engine engine) {
  switch (engine) {
    case Engine::sglang:
      return {.prefill_first = true, .reserves_output = false, .packs_whole = false, .block_tokens = 1};
    case Engine::trtllm:
      return {.prefill_first = false, .reserves_output = true, .packs_whole = true, .block_tokens = 32};
    case Engine::vllm: break;
  }
  return {.prefill_first = false, .reserves_output = false, .packs_whole = false, .block_tokens = 16};
}

int default_batch(Engine engine, const Device& device) {
  if (engine != Engine::vllm) return 2048;
  return is_large_for_vllm(device) ? 1024 : 256;
}

int default_step_tokens(Engine engine, const Device& device, const Layout& layout) {
  const double gib = to_gib(device.memory);
  if (engine == Engine::trtllm) return 8192;
  if (engine == Engine::vllm) return gib >= 160 ? 16384 : (is_large_for_vllm(device) ? 8192 : 2048);
  const int chunk = gib < 35 ? 2048 : (gib < 60 ? 4096 : (gib < 160 ? 8192 : 16384));
  return std::max(256, chunk / layout.dp);
}

double default_memory_fraction(Engine engine, const Device& device, const Layout& layout, int step_tokens) {
  if (engine != Engine::sglang) return engine == Engine::vllm ? 0.92 : 0.9;
  const double graph_batch = layout.stage_gpus() >= 4 ? 512 : 256;
  Bytes reserve = mebibytes(512 + 1.5 * std::max(2048, step_tokens) + 128 * layout.gpus() + 2 * graph_batch);
  if (layout.dp > 1) reserve += mebibytes(3 * graph_batch * std::min(layout.dp, 8));
  if (device.memory > gibibytes(60)) reserve = std::max(reserve, gibibytes(10));
  return std::max(0.5, std::round(1000 * (1 - reserve / device.memory)) / 1000);
}

}  // namespace servefit
