#pragma once

#include <compare>
#include <string>

namespace servefit {

/// How one worker (one engine instance) is split over GPUs.
/// GPUs are numbered with tp innermost, then cp, dp and pp, which decides the links that each group uses.
struct Layout {
  int tp = 1;  ///< tensor-parallel width of attention and dense layers
  int pp = 1;  ///< pipeline stages
  int dp = 1;  ///< attention data-parallel ranks, each with its own sequences and cache
  int cp = 1;  ///< context-parallel ranks, which share each sequence's tokens and cache
  int ep = 1;  ///< expert-parallel width; divides stage_gpus()

  constexpr int stage_gpus() const { return tp * dp * cp; }
  constexpr int gpus() const { return stage_gpus() * pp; }
  /// GPUs that one routed expert is split over.
  constexpr int expert_tp() const { return stage_gpus() / ep; }
  friend bool operator==(const Layout&, const Layout&) = default;
};

/// "tp4", "tp2 pp2", "dp8 ep8": the sizes above 1, or "tp1".
std::string describe(const Layout& layout);

}  // namespace servefit
