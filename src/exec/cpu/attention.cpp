// Prefill multiplies blocks of queries with one head's widened keys and values, as far as the block can see.
// Decode has too few rows for that, and streams the cache once in the order it is stored.
#include <cmath>

#include "exec/cpu/kernels.h"

namespace servefit::exec::cpu {
namespace {

class AttentionKernel {
 public:
  AttentionKernel(const Call& call, Scratch& scratch)
      : type_(call.output.spec.type),
        q_(call.inputs[0].data),
        k_(call.inputs[1].data),
        v_(call.inputs[2].data),
        out_(call.output.data),
        sequences_(call.inputs[0].spec.shape[0]),
        queries_(call.inputs[0].spec.shape[1]),
        heads_(call.inputs[0].spec.shape[2]),
        length_(call.inputs[1].spec.shape[1]),
        kv_heads_(call.inputs[1].spec.shape[2]),
        width_(call.inputs[0].spec.shape[3]),
        group_(heads_ / kv_heads_),
        block_(std::min(queries_, std::max<std::int64_t>(1, kBlockRows / group_))),
        scale_(1 / std::sqrt(static_cast<float>(width_))),
        per_thread_(queries_ == 1 ? heads_ * (length_ + 2 * width_)
                                  : 2 * length_ * width_ + block_ * group_ * (length_ + width_)),
        scratch_(&scratch) {
    scratch.reserve(per_thread_ * thread_count());
  }

  /// A task is one KV head of one sequence.
  void operator()() const {
    split_range(sequences_ * kv_heads_, 1, [this](std::int64_t begin, std::int64_t end, int thread) {
      float* space = scratch_->data + thread * per_thread_;
      while (begin < end) {
        const std::int64_t head = begin % kv_heads_;
        const std::int64_t count = queries_ == 1 ? std::min(end - begin, kv_heads_ - head) : 1;
        if (queries_ == 1) {
          decode(begin / kv_heads_, head, count, space);
        } else {
          prefill(begin / kv_heads_, head, space);
        }
        begin += count;
      }
    });
  }

 private:
  static constexpr std::int64_t kBlockRows = 128;

  const void* cached(const void* cache, std::int64_t sequence, std::int64_t token, std::int64_t head) const {
    return element(type_, cache, ((sequence * length_ + token) * kv_heads_ + head) * width_);
  }
  void* query(const void* tensor, std::int64_t sequence, std::int64_t token, std::int64_t kv_head) const {
    return element(type_, tensor, ((sequence * queries_ + token) * heads_ + kv_head * group_) * width_);
  }

  void decode(std::int64_t sequence, std::int64_t first_head, std::int64_t count, float* space) const {
    const std::int64_t rows = count * group_;
    float* vectors = space;  // the queries, and then the results
    float* entry = vectors + rows * width_;
    float* scores = entry + rows * width_;
    widen(type_, query(q_, sequence, 0, first_head), vectors, rows * width_);
    for (std::int64_t token = 0; token < length_; ++token) {
      widen(type_, cached(k_, sequence, token, first_head), entry, count * width_);
      for (std::int64_t head = 0, row = 0; head < count; ++head) {
        for (const std::int64_t last = row + group_; row < last; ++row) {
          scores[row * length_ + token] =
              scale_ * dot_rows(vectors + row * width_, entry + head * width_, width_);
        }
      }
    }
    for (std::int64_t row = 0; row < rows; ++row) softmax_row(scores + row * length_, length_);
    std::fill_n(vectors, rows * width_, 0.0F);
    for (std::int64_t token = 0; token < length_; ++token) {
      widen(type_, cached(v_, sequence, token, first_head), entry, count * width_);
      for (std::int64_t head = 0, row = 0; head < count; ++head) {
        for (const std::int64_t last = row + group_; row < last; ++row) {
          add_row(vectors + row * width_, scores[row * length_ + token], entry + head * width_, width_);
        }
      }
    }
    narrow(type_, vectors, query(out_, sequence, 0, first_head), rows * width_);
  }

  void prefill(std::int64_t sequence, std::int64_t head, float* space) const {
    const std::int64_t per_token = group_ * width_;
    float* keys = space;
    float* values = keys + length_ * width_;
    float* vectors = values + length_ * width_;
    float* scores = vectors + block_ * per_token;
    for (std::int64_t token = 0; token < length_; ++token) {
      widen(type_, cached(k_, sequence, token, head), keys + token * width_, width_);
      widen(type_, cached(v_, sequence, token, head), values + token * width_, width_);
    }
    for (std::int64_t first = 0; first < queries_; first += block_) {
      const std::int64_t tokens = std::min(block_, queries_ - first);
      const std::int64_t rows = tokens * group_;
      const std::int64_t before = length_ - queries_ + first;
      const std::int64_t reach = before + tokens;
      for (std::int64_t i = 0; i < tokens; ++i)
        widen(type_, query(q_, sequence, first + i, head), vectors + i * per_token, per_token);
      Sgemm{rows, reach, width_, width_, width_, reach, true, scale_}(vectors, keys, scores);
      for (std::int64_t row = 0; row < rows; ++row) {
        const std::int64_t seen = before + row / group_ + 1;
        softmax_row(scores + row * reach, seen);
        std::fill_n(scores + row * reach + seen, reach - seen, 0.0F);
      }
      Sgemm{rows, width_, reach, reach, width_, width_, false}(scores, values, vectors);
      for (std::int64_t i = 0; i < tokens; ++i)
        narrow(type_, vectors + i * per_token, query(out_, sequence, first + i, head), per_token);
    }
  }

  Type type_;
  const void *q_, *k_, *v_;
  void* out_;
  std::int64_t sequences_, queries_, heads_, length_, kv_heads_, width_, group_, block_;
  float scale_;
  std::int64_t per_thread_;
  const Scratch* scratch_;
};

}  // namespace

Kernel attention_kernel(const Call& call, Scratch& scratch) { return AttentionKernel(call, scratch); }

}  // namespace servefit::exec::cpu
