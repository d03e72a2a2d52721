// What each serving engine does by design: its scheduling rules and default limits.
#pragma once

#include <cstdint>
#include <string_view>

#include "device/device.h"
#include "layout/layout.h"

namespace servefit {

enum class Engine : std::uint8_t { vllm, sglang, trtllm };

std::string_view name_of(Engine engine);
/// Takes "TensorRT-LLM" too. Throws InputError.
Engine parse_engine(std::string_view name);

struct EngineRules {
  bool prefill_first;    ///< a step with prompts runs no decodes; otherwise they share its token budget
  bool reserves_output;  ///< admits only what can finish; otherwise it preempts when the cache is full
  bool packs_whole;      ///< splits a prompt only if it exceeds the token budget; otherwise fills every step
  int block_tokens;      ///< the cache is allotted in blocks of this many tokens
};

EngineRules rules_of(Engine engine);

/// Limits for each attention rank when the user states none.
int default_batch(Engine engine, const Device& device);
int default_step_tokens(Engine engine, const Device& device, const Layout& layout);
double default_memory_fraction(Engine engine, const Device& device, const Layout& layout, int step_tokens);

}  // namespace servefit
