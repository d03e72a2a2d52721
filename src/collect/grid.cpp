#include "collect/grid.h"

#include <algorithm>
#include <bit>

#include "tables/variant.h"

namespace servefit {
namespace {

/// A pass is stored as rows of the `scale_matrix` table, which reads them at this many bytes each.
constexpr double kPassRowBytes = 3 * 4096;

Dtype as_measured(Dtype type) { return type == Dtype::fp16 ? Dtype::bf16 : type; }

Precision as_measured(const Precision& formats) {
  const bool scaled = formats.weights == Dtype::fp8 && formats.activations == Dtype::fp8;
  return {as_measured(formats.weights), as_measured(formats.activations),
          scaled ? formats.scaling : Scaling::dynamic};
}

/// Drops what does not choose a series of rows. A window is priced from the rows of shorter sequences.
void add_kernel(std::vector<Shape>& kernels, Shape shape) {
  if (auto* s = std::get_if<Gemm>(&shape)) {
    *s = is_batched(*s) ? Gemm{1, s->n, s->k, as_measured(s->precision), s->groups}
                        : Gemm{1, s->n * s->groups, s->k, as_measured(s->precision)};
  } else if (auto* s = std::get_if<Attention>(&shape)) {
    *s = {s->kind,
          s->phase,
          1,
          1,
          0,
          s->heads,
          s->kv_heads,
          s->key_dim,
          s->value_dim,
          as_measured(s->cache),
          as_measured(s->cache)};
  } else if (auto* s = std::get_if<Experts>(&shape)) {
    s->tokens = 1;
    s->precision = as_measured(s->precision);
  } else if (auto* s = std::get_if<Collective>(&shape)) {
    *s = {s->kind, Bytes{1}, s->gpus};
  } else if (auto* s = std::get_if<Elementwise>(&shape)) {
    s->traffic = Bytes{1};
  }
  if (std::ranges::count(kernels, shape) == 0) kernels.push_back(shape);
  // Block scales cannot be run, and are priced from the same product without them.
  if (auto* s = std::get_if<Gemm>(&shape); s != nullptr && s->precision.scaling == Scaling::block) {
    s->precision.scaling = Scaling::dynamic;
    add_kernel(kernels, shape);
  }
}

/// 1 and its doublings up to `most`. Every second is of an earlier round, and every fourth of the first.
std::vector<std::pair<double, int>> doublings(unsigned most) {
  std::vector<std::pair<double, int>> sizes;
  for (unsigned size = 1; size <= most; size *= 2) {
    const int power = std::countr_zero(size);
    sizes.emplace_back(size, power % 4 == 0 ? 0 : power % 2 == 0 ? 1 : 2);
  }
  return sizes;
}

/// Each batch has a run of lengths. Time is close to linear in the batch, so fewer batches do.
void add_attention_loads(Attention shape, bool quick, std::vector<GridPoint>& points) {
  const bool decodes = shape.phase == Phase::decode;
  for (const auto& [sequences, batch_round] : doublings(decodes ? 512 : 64)) {
    if (batch_round > (quick && !decodes ? 0 : 1)) continue;
    for (const auto& [factor, round] : doublings(decodes ? 2048 : 1024)) {
      const double length = factor * (decodes ? 64 : 16);
      if (sequences * length > (decodes ? 1 << 22 : 1 << 16) || (quick && decodes && round > 1)) continue;
      shape.sequences = sequences;
      shape.queries = decodes ? 1 : length;
      shape.cached = length - shape.queries;
      points.push_back({shape, std::max(round, batch_round)});
    }
  }
}

}  // namespace

std::vector<Shape> kernels_of(std::span<const Model> models, int gpus) {
  std::vector<Shape> kernels;
  for (const Model& model : models) {
    const bool routed = traits_of(model).routed_experts > 0;
    for (int size = 1; size <= gpus; ++size) {
      for (int tp = routed ? 1 : size; tp <= size; ++tp) {
        for (int ep = 1; ep <= (routed ? size : 1); ++ep) {
          const Layout layout{.tp = tp, .dp = size / tp, .ep = ep};
          const bool usual = std::has_single_bit(static_cast<unsigned>(size)) || size == gpus;
          if (!usual || size % tp != 0 || size % ep != 0 || layout_fault(model, layout)) continue;
          const Lowered lowered = lower(model, layout);
          for (const Op& op : lowered.ops) add_kernel(kernels, op.shape);
          for (const AttentionOp& op : lowered.attention) {
            add_kernel(kernels, op.prefill);
            add_kernel(kernels, op.decode);
          }
        }
      }
    }
  }
  return kernels;
}

std::vector<Shape> default_kernels(int gpus, bool quick) {
  std::vector<Shape> kernels = {Elementwise{Bytes{1}}};
  const std::vector<std::int64_t> widths =
      quick ? std::vector<std::int64_t>{1024, 8192} : std::vector<std::int64_t>{512, 2048, 4096, 8192, 32768};
  for (const Dtype type : {Dtype::bf16, Dtype::fp8}) {
    for (const std::int64_t n : widths) {
      for (const std::int64_t k : widths) kernels.emplace_back(Gemm{1, n, k, {type, type}});
    }
  }
  for (const Phase phase : {Phase::prefill, Phase::decode}) {
    for (const int kv_heads : quick ? std::vector{1, 8} : std::vector{1, 2, 8}) {
      for (const int group : quick ? std::vector{4} : std::vector{2, 4, 8}) {
        kernels.emplace_back(Attention{.phase = phase, .heads = kv_heads * group, .kv_heads = kv_heads});
      }
    }
  }
  for (int size = 2; size <= gpus; size *= 2)
    kernels.emplace_back(Collective{CollectiveKind::all_reduce, Bytes{1}, size});
  return kernels;
}

std::vector<GridPoint> loads_of(const Shape& kernel, bool quick) {
  std::vector<GridPoint> points;
  if (const auto* attention = std::get_if<Attention>(&kernel)) {
    add_attention_loads(*attention, quick, points);
  } else if (std::holds_alternative<Gemm>(kernel) || std::holds_alternative<Experts>(kernel)) {
    for (const auto& [tokens, round] : doublings(16384)) {
      if (!quick || round < 2) points.push_back({scaled(kernel, tokens), round});
      // Tiles make steps in the time at the batch sizes of decode.
      if (!quick && tokens >= 32 && tokens <= 512) points.push_back({scaled(kernel, 1.5 * tokens), 3});
    }
  } else {
    const bool pass = std::holds_alternative<Elementwise>(kernel);
    const double unit = pass ? kPassRowBytes : 4096;
    for (const auto& [factor, round] : doublings(pass ? 1 << 15 : 1 << 16)) {
      if (!quick || round < 2) points.push_back({scaled(kernel, unit * factor), round});
    }
  }
  points.front().smallest = true;
  return points;
}

}  // namespace servefit
