// Routed experts: each token takes its top_k experts, weighted by the softmax of their logits. An expert's
// tokens are gathered, multiplied twice with a gated SiLU between, and added to their sums.
#include "exec/cpu/kernels.h"

namespace servefit::exec::cpu {
namespace {

class MoeKernel {
 public:
  MoeKernel(const Call& call, Scratch& scratch)
      : call_(call),
        type_(call.output.spec.type),
        tokens_(call.output.spec.rows()),
        hidden_(call.output.spec.columns()),
        experts_(call.inputs[1].spec.columns()),
        width_(call.inputs[3].spec.columns()),
        up_{type_, tokens_, 2 * width_, hidden_},
        down_{type_, tokens_, hidden_, width_},
        row_(std::max({2 * width_, hidden_, experts_})),
        chosen_(call.attributes.top_k),
        shares_(call.attributes.top_k),
        picks_(tokens_ * call.attributes.top_k),
        newest_(experts_),
        scratch_(&scratch) {
    scratch.reserve(tokens_ * (hidden_ + 2 * row_.size()) +
                    std::max(up_.scratch_floats(), down_.scratch_floats()));
  }

  void operator()() {
    route();
    float* sums = scratch_->data;
    std::fill_n(sums, tokens_ * hidden_, 0.0F);
    for (std::int64_t expert = 0; expert < experts_; ++expert) {
      if (newest_[expert] >= 0) run_expert(expert, sums);
    }
    narrow(type_, sums, call_.output.data, tokens_ * hidden_);
  }

 private:
  /// An entry in the list of one expert's tokens.
  struct Pick {
    std::int64_t token;
    float share;
    std::int64_t next;
  };

  void route() {
    std::ranges::fill(newest_, -1);
    std::int64_t count = 0;
    for (std::int64_t token = 0; token < tokens_; ++token) {
      widen(type_, element(type_, call_.inputs[1].data, token * experts_), row_.data(), experts_);
      for (std::size_t rank = 0; rank < chosen_.size(); ++rank) {
        std::int64_t best = -1;
        const auto taken = chosen_.begin() + static_cast<std::ptrdiff_t>(rank);
        for (std::int64_t expert = 0; expert < experts_; ++expert) {
          if ((best < 0 || row_[expert] > row_[best]) && std::find(chosen_.begin(), taken, expert) == taken)
            best = expert;
        }
        chosen_[rank] = best;
        shares_[rank] = row_[best];
      }
      softmax_row(shares_.data(), std::ssize(shares_));
      for (std::size_t rank = 0; rank < chosen_.size(); ++rank) {
        picks_[count] = {token, shares_[rank], newest_[chosen_[rank]]};
        newest_[chosen_[rank]] = count++;
      }
    }
  }

  void run_expert(std::int64_t expert, float* sums) {
    float* inputs = sums + tokens_ * hidden_;
    float* results = inputs + tokens_ * row_.size();
    float* spare = results + tokens_ * row_.size();
    std::int64_t rows = 0;
    for (std::int64_t pick = newest_[expert]; pick >= 0; pick = picks_[pick].next) {
      std::memcpy(element(type_, inputs, hidden_ * rows++),
                  element(type_, call_.inputs[0].data, picks_[pick].token * hidden_),
                  hidden_ * bits_of(type_) / 8);
    }
    up_(inputs, element(type_, call_.inputs[2].data, expert * 2 * width_ * hidden_), results, rows, spare);
    for (std::int64_t row = 0; row < rows; ++row) {
      widen(type_, element(type_, results, row * 2 * width_), row_.data(), 2 * width_);
      gate_row(row_.data(), row_.data() + width_, width_);
      narrow(type_, row_.data(), element(type_, inputs, row * width_), width_);
    }
    down_(inputs, element(type_, call_.inputs[3].data, expert * hidden_ * width_), results, rows, spare);
    rows = 0;
    for (std::int64_t pick = newest_[expert]; pick >= 0; pick = picks_[pick].next) {
      widen(type_, element(type_, results, hidden_ * rows++), row_.data(), hidden_);
      add_row(sums + picks_[pick].token * hidden_, picks_[pick].share, row_.data(), hidden_);
    }
  }

  Call call_;
  Type type_;
  std::int64_t tokens_, hidden_, experts_, width_;
  FloatProduct up_, down_;
  std::vector<float> row_;
  std::vector<std::int64_t> chosen_;
  std::vector<float> shares_;
  std::vector<Pick> picks_;
  std::vector<std::int64_t> newest_;  ///< the head of each expert's list, or -1
  const Scratch* scratch_;
};

}  // namespace

Kernel moe_kernel(const Call& call, Scratch& scratch) { return MoeKernel(call, scratch); }

}  // namespace servefit::exec::cpu
