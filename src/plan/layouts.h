#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/request.h"

namespace servefit {

/// The largest worker that the search builds unless flags pin a larger one: a 72-GPU rack.
inline constexpr int kLargestWorker = 72;
/// Context parallelism is searched for sequences from this length.
inline constexpr int kLongContext = 32768;

/// The layouts to consider, in a fixed order. Some have faults, so that the user learns why they are out.
std::vector<Layout> candidate_layouts(const Platform& platform, const PoolChoice& pins, int sequence_length,
                                      int most_gpus);

/// Why the platform's engine has no flags for this layout; or nothing.
std::optional<std::string> engine_fault(const Platform& platform, const Layout& layout);

/// The further limits of the engines on context parallelism and pipelines. A size that `pins` states is
/// exempt, so that it can still be studied.
std::optional<std::string> launch_fault(const Platform& platform, Role role, const Layout& layout,
                                        const PoolChoice& pins = {});

/// Why the engine cannot move a cache between these workers' tensor sizes; or nothing.
std::optional<std::string> handoff_fault(const Worker& prefill, const Worker& decode);
/// Why the engine does not run on this vendor's devices; or nothing.
std::optional<std::string> vendor_fault(const Platform& platform);

/// The worker's maximum length, or less if its engine might then find too little cache to start.
int safe_length(const Worker& pool);

/// Tokens that the engine's maximum length must have beyond a request's prompt and output.
int reserved_tokens(const Platform& platform);

/// Small token budgets lower the tail of TPOT, and seldom help its mean.
enum class Budgets : std::uint8_t { usual, with_small };

/// The token budgets to try for a worker.
std::vector<int> candidate_budgets(const Platform& platform, Role role, const PoolChoice& pins,
                                   Budgets range = Budgets::usual);

}  // namespace servefit
