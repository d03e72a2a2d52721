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
  static const std::vector<PriorLevel> levels = {
      {{}, false, spreads({{step_host, 0.7},         {sequence_host, 0.7},
                           {layer_gap, 0.7},         {rank_sync, 0.7},
                           {eager_layer, 0.7},       {request, 0.7},
                           {prompt_token, 0.7},      {handoff, 1},
                           {cold_start, 1},          {small_kernels, 0.1},
                           {large_kernels, 0.15},    {small_dense, 0.1},
                           {large_dense, 0.1},       {small_experts, 0.15},
                           {large_experts, 0.15},    {expert_diversity, 0.4},
                           {elementwise, 0.3},       {recurrent, 0.3},
                           {small_all_reduce, 0.3},  {large_all_reduce, 0.2},
                           {small_exchange, 0.4},    {large_exchange, 0.4},
                           {prefill_attention, 0.2}, {decode_attention, 0.15}})},
      {{Facet::engine},
       false,
       spreads({{step_host, 0.5},
                {sequence_host, 0.5},
                {layer_gap, 0.4},
                {rank_sync, 0.5},
                {eager_layer, 0.4},
                {request, 0.5},
                {prompt_token, 0.4},
                {handoff, 0.5},
                {small_kernels, 0.04},
                {large_kernels, 0.05},
                {elementwise, 0.2},
                {small_all_reduce, 0.15},
                {small_exchange, 0.3},
                {large_exchange, 0.3}})},
      {{Facet::generation},
       false,
       spreads({{small_kernels, 0.05},
                {large_kernels, 0.07},
                {small_all_reduce, 0.15},
                {decode_attention, 0.1}})},
      {{Facet::mlp}, false, spreads({{layer_gap, 0.4}, {eager_layer, 0.3}})},
      {{Facet::attention},
       false,
       spreads({{layer_gap, 0.4}, {eager_layer, 0.3}, {decode_attention, 0.15}, {prefill_attention, 0.2}})},
      {{Facet::weights},
       false,
       spreads({{small_experts, 0.08}, {large_experts, 0.1}, {small_dense, 0.05}, {large_dense, 0.05}})},
      {{},
       true,
       spreads({{step_host, 0.7},
                {sequence_host, 0.5},
                {layer_gap, 0.7},
                {small_kernels, 0.1},
                {large_kernels, 0.1}})},

      {{Facet::engine, Facet::device, Facet::attention, Facet::mlp},
       false,
       spreads({{step_host, 0.6},
                {sequence_host, 0.6},
                {layer_gap, 0.6},
                {rank_sync, 0.5},
                {eager_layer, 0.4},
                {request, 0.5},
                {handoff, 0.7},
                {cold_start, 1},
                {small_kernels, 0.07},
                {large_kernels, 0.12},
                {small_dense, 0.08},
                {small_experts, 0.12},
                {expert_diversity, 0.25},
                {small_all_reduce, 0.25},
                {large_all_reduce, 0.2},
                {small_exchange, 0.3},
                {large_exchange, 0.3},
                {decode_attention, 0.2}}),
       true},
      {{Facet::engine, Facet::device, Facet::attention, Facet::mlp, Facet::weights},
       false,
       spreads({{small_kernels, 0.06}, {large_kernels, 0.08}}),
       true},
      {{Facet::engine, Facet::device, Facet::attention, Facet::mlp},
       true,
       spreads({{small_kernels, 0.15}}),
       true},
  };
  return levels;
}

}  // namespace servefit
