#pragma once

#include <string_view>

#include "sim/min_tree.h"
#include "workload/request.h"

namespace servefit {

enum class Routing : std::uint8_t {
  least_loaded,  ///< the least load
  round_robin,
  prefix_aware,  ///< where the longest part of the prompt went last, unless that target is far busier
};

std::string_view name_of(Routing routing);
/// Throws InputError.
Routing parse_routing(std::string_view name);

/// Hands requests to targets, which are attention ranks. A target's load is its unfinished requests. One
/// whose prompt is still to be done counts four times, as a waiting one does in vLLM's balancer: otherwise
/// requests that end together draw their successors to one target together, and the herd grows.
class Router {
 public:
  Router(Routing routing, std::size_t targets) : routing_(routing), targets_(targets), load_(targets, 0) {}

  std::size_t route(const Request& request);
  void prompt_done(std::size_t target) { load_.set(target, load_.at(target) - (kPromptWeight - 1)); }
  void finished(std::size_t target) { load_.set(target, load_.at(target) - 1); }

 private:
  static constexpr int kPromptWeight = 4;

  /// Where a block was last sent.
  struct Sent {
    std::uint32_t pass = ~0U;
    std::uint32_t target = 0;
  };

  std::size_t by_prefix(const Request& request);

  Routing routing_;
  std::size_t targets_;
  std::size_t turn_ = 0;
  MinTree load_;
  std::vector<Sent> sent_;
};

}  // namespace servefit
