#include "calibrate/priors.h"

namespace servefit {
namespace {

Terms spreads(std::initializer_list<std::pair<Term, double>> given) {
  Terms terms{};
  for (const auto& [term, spread] : given) terms.at(static_cast<std::size_t>(term)) = spread;
  return terms;
}

}  // namespace

const std::vector<PriorLevel>& prior_levels() {
  using enum Term;
  using Role = PriorLevel::Role;
  using Trend = PriorLevel::Trend;
  const auto setup = [](std::initializer_list<Facet> more = {}) {
    std::vector<Facet> facets = {Facet::engine, Facet::device, Facet::attention, Facet::mlp};
    facets.insert(facets.end(), more);
    return facets;
  };
  // clang-format off
  static const std::vector<PriorLevel> levels = {
      {Role::shared, {}, spreads({
          {step_host, 0.7}, {sequence_host, 0.7}, {layer_gap, 0.7}, {rank_sync, 0.7}, {eager_launch, 0.7},
          {request, 0.4}, {prompt_token, 0.5}, {handoff, 0.4},
          {opening, 1}, {opening_client, 1}, {opening_split, 1}, {cold_start, 1},
          {small_kernels, 0.1}, {large_kernels, 0.15}, {small_dense, 0.1}, {large_dense, 0.1},
          {small_experts, 0.15}, {large_experts, 0.15}, {expert_diversity, 0.4}, {elementwise, 0.3},
          {recurrent, 0.3}, {small_all_reduce, 0.3}, {large_all_reduce, 0.2}, {small_exchange, 0.4},
          {large_exchange, 0.4}, {prefill_attention, 0.2}, {decode_attention, 0.15}})},
      {Role::shared, {Facet::engine}, spreads({
          {step_host, 0.5}, {sequence_host, 0.5}, {layer_gap, 0.4}, {rank_sync, 0.5}, {eager_launch, 0.9},
          {request, 0.3}, {prompt_token, 0.3}, {handoff, 0.3}, {opening, 1},
          {small_kernels, 0.04}, {large_kernels, 0.05}, {elementwise, 0.2}, {small_all_reduce, 0.15},
          {small_exchange, 0.3}, {large_exchange, 0.3}})},
      {Role::shared, {Facet::generation}, spreads({
          {small_kernels, 0.05}, {large_kernels, 0.07}, {small_all_reduce, 0.15}, {decode_attention, 0.1}})},
      {Role::shared, {Facet::mlp}, spreads({
          {small_kernels, 0.08}, {large_kernels, 0.1}, {layer_gap, 0.4}, {eager_launch, 0.3}, {opening, 0.5}})},
      {Role::shared, {Facet::attention}, spreads({
          {layer_gap, 0.4}, {eager_launch, 0.3}, {opening, 0.5}, {opening_split, 0.7},
          {decode_attention, 0.15}, {prefill_attention, 0.2}})},
      {Role::shared, {Facet::weights}, spreads({
          {small_experts, 0.08}, {large_experts, 0.1}, {small_dense, 0.05}, {large_dense, 0.05}})},
      {Role::shared, {Facet::mlp, Facet::weights}, spreads({{small_kernels, 0.08}, {large_kernels, 0.1}})},
      {Role::shared, {}, spreads({
          {step_host, 0.7}, {sequence_host, 0.5}, {layer_gap, 0.7}, {small_kernels, 0.05}}), Trend::per_year},

      {Role::nuisance, {Facet::engine, Facet::device}, spreads({
          {small_kernels, 0.04}, {large_kernels, 0.05}, {step_host, 0.3}, {opening, 0.3}})},

      {Role::local, setup(), spreads({
          {step_host, 1}, {sequence_host, 0.6}, {layer_gap, 0.8}, {rank_sync, 0.5}, {eager_launch, 0.3},
          {request, 0.8}, {handoff, 0.7}, {opening, 1}, {opening_client, 0.7}, {opening_split, 1},
          {cold_start, 1}, {small_kernels, 0.15}, {large_kernels, 0.15}, {small_dense, 0.1},
          {small_experts, 0.2}, {large_experts, 0.3}, {expert_diversity, 0.25}, {small_all_reduce, 0.6},
          {large_all_reduce, 0.4}, {small_exchange, 0.5}, {large_exchange, 0.3}, {decode_attention, 0.2}})},
      {Role::local, setup({Facet::weights}), spreads({{small_kernels, 0.06}, {large_kernels, 0.15}})},
      {Role::local, setup(), spreads({{small_kernels, 0.2}}), Trend::per_year},
      {Role::local, setup(), spreads({{small_kernels, 0.1}}), Trend::by_release},
  };
  // clang-format on
  return levels;
}

}  // namespace servefit
