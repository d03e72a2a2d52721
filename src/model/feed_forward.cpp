// Dense and routed MLPs on one GPU.
//
// Dense MLPs and shared experts are divided over an attention rank's tp group. Routed experts are spread over
// the whole stage: a GPU holds experts / ep of them, each cut expert_tp ways. With one attention rank every
// GPU already has every token, and one all-reduce sums the result. With several, tokens travel first: either
// all are gathered everywhere and the results scattered back, or each goes only to its own experts.
#include <cmath>

#include "model/shard.h"

namespace servefit {
namespace {

/// Returns the activations that are live in it.
double lower_mlp_matrices(Shard& shard, WeightRole role, const DenseMlp& mlp) {
  const std::int64_t width = shard.split(mlp.width);
  const std::int64_t up = mlp.gated ? 2 * width : width;
  shard.linear(role, up, shard.model.hidden);
  shard.pass(up + width);
  shard.linear(role, shard.model.hidden, width);
  if (mlp.bias) shard.store_vectors(up + shard.model.hidden);
  return static_cast<double>(up + width);
}

void exchange_tokens(Shard& shard, const RoutedMlp& moe, std::int64_t input, Exchange exchange) {
  const Layout& layout = shard.layout;
  const int ranks = layout.dp * layout.cp;
  if (ranks == 1) return;
  if (exchange == Exchange::all_to_all && layout.expert_tp() == 1) {
    const Dtype computed = shard.precision(WeightRole::experts).activations;
    shard.run_share(Part::exchange, Driver::tokens,
                    ExpertExchange{1.0 / layout.tp, input, moe.experts, moe.top_k, layout.stage_gpus(),
                                   bytes_per_element(computed) < 2 ? computed : Dtype::bf16});
    return;
  }
  const Bytes size{static_cast<double>(input) * kActivationBytes};
  for (const CollectiveKind kind : {CollectiveKind::all_gather, CollectiveKind::reduce_scatter}) {
    shard.run(Part::exchange, Driver::group_tokens, Collective{kind, size, ranks, layout.tp});
  }
}

/// Returns the activations that are live in them for each token of the group.
double lower_experts(Shard& shard, const RoutedMlp& moe, std::int64_t input) {
  const Layout& layout = shard.layout;
  const double local = std::ceil(static_cast<double>(moe.experts) / layout.ep);
  const double width = static_cast<double>(moe.width) / layout.expert_tp();
  const double up = moe.gated ? 2 * width : width;
  const auto inputs = static_cast<double>(input);
  shard.store(WeightRole::experts, local * (up + width) * inputs);
  if (moe.bias) shard.store_vectors(local * (up + inputs));
  shard.run(Part::experts, Driver::group_tokens,
            Experts{1, input, moe.width, moe.experts, moe.top_k, layout.expert_tp(), layout.ep, moe.gated,
                    shard.precision(WeightRole::experts)});
  return 2 * inputs + (up + width + inputs) * moe.top_k / layout.ep;
}

}  // namespace

void lower_dense_mlp(Shard& shard, const DenseMlp& mlp) {
  shard.live(lower_mlp_matrices(shard, WeightRole::mlp, mlp));
  shard.all_reduce(shard.model.hidden);
}

void lower_routed_mlp(Shard& shard, const RoutedMlp& moe, Exchange exchange) {
  const std::int64_t hidden = shard.model.hidden;
  const std::int64_t input = moe.latent > 0 ? moe.latent : hidden;

  shard.linear(WeightRole::router, moe.experts, hidden);
  if (moe.bias) shard.store_vectors(moe.experts);
  if (moe.router_scales) shard.store_vectors(hidden + moe.experts);
  if (moe.latent > 0) {
    shard.linear(WeightRole::shared_experts, moe.latent, hidden);
    shard.linear(WeightRole::shared_experts, hidden, moe.latent);
  }
  exchange_tokens(shard, moe, input, exchange);
  double live = lower_experts(shard, moe, input) * shard.layout.dp * shard.layout.cp;
  if (moe.shared_width > 0) {
    live += lower_mlp_matrices(shard, WeightRole::shared_experts, {moe.shared_width, moe.gated});
    if (moe.shared_gate) shard.linear(WeightRole::router, 1, hidden);
    shard.pass(3 * hidden);  // adds the two results
  }
  shard.live(live);
  shard.all_reduce(hidden);
}

}  // namespace servefit
