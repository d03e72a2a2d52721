#include "sim/router.h"

#include <array>

#include "base/text.h"

namespace servefit {
namespace {

constexpr std::array<std::string_view, 3> kRoutingNames = {"least-loaded", "round-robin", "prefix-aware"};

// A match counts from a quarter of the prompt, so that a common system prompt does not draw everything to
// one target. It wins while its target has at most 1.5 times the least load, plus a few requests.
constexpr double kLeastMatch = 0.25;
constexpr double kLoadFactor = 1.5;
constexpr double kLoadSlack = 8;

}  // namespace

std::string_view name_of(Routing routing) { return kRoutingNames.at(static_cast<std::size_t>(routing)); }

Routing parse_routing(std::string_view name) {
  return static_cast<Routing>(choose("routing", name, kRoutingNames));
}

std::size_t Router::route(const Request& request) {
  std::size_t target = load_.least_index();
  if (routing_ == Routing::round_robin) target = turn_++ % targets_;
  if (routing_ == Routing::prefix_aware) target = by_prefix(request);
  load_.set(target, load_.at(target) + kPromptWeight);
  return target;
}

std::size_t Router::by_prefix(const Request& request) {
  std::size_t matched = 0;
  for (const std::uint32_t id : request.prefix) {
    if (id >= sent_.size()) sent_.resize(std::size_t{id} + 1);
    if (sent_[id].pass == request.pass) ++matched;
  }
  std::size_t target = load_.least_index();
  if (static_cast<double>(matched) > kLeastMatch * static_cast<double>(request.prefix.size())) {
    const std::size_t warm = sent_[request.prefix[matched - 1]].target;
    const double most = kLoadFactor * static_cast<double>(load_.least()) + kLoadSlack;
    if (static_cast<double>(load_.at(warm)) <= most) target = warm;
  }
  for (const std::uint32_t id : request.prefix)
    sent_[id] = {request.pass, static_cast<std::uint32_t>(target)};
  return target;
}

}  // namespace servefit
