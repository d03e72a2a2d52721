#include "model/module_patterns.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <array>
#include <regex>

#include "base/text.h"

namespace servefit {
namespace {

constexpr std::size_t kMaxPatternLength = 1000;
/// Bounds the layers that free-form patterns are tried on, summed over the patterns.
constexpr std::int64_t kMaxPatternTrials = 20'000;

/// What comes before "layers.N" or "lm_head", by family and by exporter.
constexpr std::array<std::string_view, 6> kTextModelPrefixes = {
    "model.language_model.", "language_model.model.", "language_model.", "model.", "backbone.", ""};

std::string_view without_model_prefix(std::string_view pattern) {
  for (const std::string_view prefix : kTextModelPrefixes) {
    if (pattern.starts_with(prefix)) return pattern.substr(prefix.size());
  }
  return pattern;
}

bool glob_matches(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), FNM_NOESCAPE) == 0;
}

std::regex compile_pattern(std::string_view expression, const Node& place) {
#ifdef __GLIBCXX__
  constexpr auto kSyntax = std::regex::ECMAScript | std::regex_constants::__polynomial;  // never backtracks
#else
  constexpr auto kSyntax = std::regex::ECMAScript;
#endif
  try {
    return std::regex(expression.begin(), expression.end(), kSyntax);
  } catch (const std::regex_error&) {
    place.fail("cannot read the regular expression " + quote(expression) + "; list the modules by name");
  }
}

template <class Roles>
void visit_roles(int layer, const Roles& roles, const std::function<void(int, WeightRole)>& visit) {
  for (std::size_t role = 0; role < roles.size(); ++role) {
    if (roles[role]) visit(layer, static_cast<WeightRole>(role));
  }
}

}  // namespace

ModulePatterns::ModulePatterns(const ModuleNames& names, int layers) : layers_(layers) {
  using enum WeightRole;
  const auto add = [&](WeightRole role, std::string_view parent, std::string_view leaves) {
    for (const std::string_view leaf : split(leaves, ' ')) {
      modules_.push_back({fmt::format("{}.{}", parent, leaf), role});
    }
  };
  // One matrix stands for its role, in each of its spellings.
  add(attention_in, names.attention, "q_proj qkv_proj q_b_proj wq_b c_attn");
  add(attention_out, names.attention, "o_proj wo_b c_proj");
  add(indexer, names.attention, "indexer.wq_b index_q_proj");
  add(recurrent_in, names.recurrent,
      names.recurrent == "self_attn" ? "q_proj" : "in_proj in_proj_qkv in_proj_qkvz");
  add(recurrent_out, names.recurrent, names.recurrent == "self_attn" ? "o_proj" : "out_proj");
  add(mlp, names.mlp, "down_proj c_proj");
  add(shared_experts, names.moe, "shared_experts.down_proj shared_expert.down_proj shared_experts.w2");
  add(experts, names.moe, "experts.0.down_proj experts.down_proj experts.0.w2");
}

ModulePatterns::Roles ModulePatterns::roles_matching(
    const std::function<bool(const std::string&)>& matches) const {
  Roles roles;
  for (const Module& module : modules_) {
    const auto role = static_cast<std::size_t>(module.role);
    if (!roles[role] && matches(module.name)) roles.set(role);
  }
  return roles;
}

ModulePatterns::Roles ModulePatterns::roles_within_layer(const std::string& glob) {
  const auto [entry, fresh] = known_.try_emplace(glob);
  if (fresh) {
    entry->second =
        roles_matching([&](const std::string& name) { return glob_matches(glob, "." + name + "."); });
  }
  return entry->second;
}

void ModulePatterns::match_each_layer(std::string_view pattern, const Node& place,
                                      const std::function<bool(const std::string&)>& matches,
                                      const std::function<void(int, WeightRole)>& visit) {
  const bool by_number = pattern.find_first_of("0123456789") != std::string_view::npos;
  trials_ += by_number ? layers_ : 1;
  if (trials_ > kMaxPatternTrials) place.fail("too many wildcard patterns; list the modules by name");
  if (matches("lm_head")) visit(0, WeightRole::head);
  Roles roles;
  for (int layer = 0; layer <= layers_; ++layer) {
    if (layer == 0 || by_number) {
      const std::string path = fmt::format("layers.{}.", layer);
      roles = roles_matching([&](const std::string& name) { return matches(path + name); });
    }
    visit_roles(layer, roles, visit);
  }
}

void ModulePatterns::match(std::string_view pattern, const Node& place,
                           const std::function<void(int, WeightRole)>& visit) {
  if (pattern.size() > kMaxPatternLength)
    place.fail("a module pattern is longer than the limit of 1,000 characters");
  if (pattern.starts_with("re:")) {
    const std::regex expression = compile_pattern(pattern.substr(3), place);
    const bool anchored = !pattern.starts_with("re:.*") || pattern.find("model") != std::string_view::npos;
    const auto matches = [&](const std::string& name) {
      for (const std::string_view prefix : std::span(kTextModelPrefixes).last(anchored ? 6 : 1)) {
        const std::string whole = std::string(anchored ? prefix : "model.") + name;
        if (std::regex_search(whole, expression, std::regex_constants::match_continuous)) return true;
      }
      return false;
    };
    return match_each_layer(pattern, place, matches, visit);
  }

  const std::string_view path = without_model_prefix(pattern);
  if (path == "mtp" || path == "mtp*" || path == "mtp.*")
    return visit_roles(layers_, roles_within_layer("*"), visit);
  constexpr std::string_view kLayers = "layers.";
  const std::size_t end = std::min(path.find_first_not_of("0123456789", kLayers.size()), path.size());
  if (path.starts_with(kLayers) && end > kLayers.size()) {
    const std::string_view number = path.substr(kLayers.size(), end - kLayers.size());
    const Roles roles = roles_within_layer(std::string(path.substr(end)) + ".*");
    if (roles.none()) return;
    if (path.substr(end).starts_with('*')) {  // "layers.1*" also names layers 10 to 19
      for (int layer = 0; layer <= layers_; ++layer) {
        if (std::to_string(layer).starts_with(number)) visit_roles(layer, roles, visit);
      }
    } else if (const auto layer = to_number(number); layer && *layer <= layers_) {
      visit_roles(static_cast<int>(*layer), roles, visit);
    }
    return;
  }
  const std::string glob = fmt::format("*.{}.*", path);
  if (path.find('*') != std::string_view::npos) {
    return match_each_layer(
        path, place, [&](const std::string& name) { return glob_matches(glob, ".model." + name + "."); },
        visit);
  }
  if (path == "lm_head" || path == "head") return visit(0, WeightRole::head);
  const Roles roles = roles_within_layer(glob);
  for (int layer = 0; roles.any() && layer <= layers_; ++layer) visit_roles(layer, roles, visit);
}

}  // namespace servefit
