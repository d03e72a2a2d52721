// The back end's own kernels. Each function queues work on the stream and returns the launch's status.
// Unless a Type is said to be any, it is fp32, bf16 or fp16.
#pragma once

#include <cuda_runtime_api.h>

#include "exec/number.h"

namespace servefit::exec::cuda {

struct ChainLink {
  enum class Kind : std::uint8_t { add, multiply, silu } kind;
  const void* other;  ///< null for the value itself
};

/// The first link travels with the launch, and any others lie in device memory.
struct ChainJob {
  Type type;
  const void* in;
  void* out;
  std::int64_t count;
  ChainLink first;
  const ChainLink* rest;
  int links;
};

/// rms_norm if it has a weight, else softmax.
struct RowJob {
  Type type;
  const void* in;
  void* out;
  std::int64_t rows, width;
  const void* weight;
  float epsilon;
};

struct RopeJob {
  Type type;
  const void* in;
  void* out;
  std::int64_t rows, tokens, heads, half;
  const float* turns;
};

/// Strides and offsets count elements.
struct CopyJob {
  Type type;
  const void* in;
  void* out;
  std::int64_t rows, width, in_offset, in_stride, out_offset, out_stride;
};

/// Any types.
struct CastJob {
  Type from, to;
  const void* in;
  void* out;
  std::int64_t count;
};

/// Any type. A fill, or with `found` a comparison with `expected` or else the pattern.
struct PatternJob {
  Type type;
  void* data;
  std::int64_t count;
  Pattern pattern;
  const void* expected;
  unsigned long long* found;
};

/// Each expert's tokens are gathered into tiles of equal height, so that one batched product serves them all.
struct MoeJob {
  Type type;
  const void *in, *logits, *up, *down;
  void* out;
  std::int64_t tokens, hidden, width;
  int experts, top_k, tiles, tile_rows;
  struct Pick {
    int expert, place;
    float share;
  } * picks;
  int *loads, *first_rows;    ///< by expert; the loads are zero between runs
  void *rows, *wide, *gated;  ///< tiles of hidden, 2 x width and width columns
  /// `tiles` pointers each to up, rows, wide, down and gated.
  const void** pointers;
};

cudaError_t launch_chain(const ChainJob& job, cudaStream_t stream);
cudaError_t launch_rows(const RowJob& job, cudaStream_t stream);
cudaError_t launch_rope(const RopeJob& job, cudaStream_t stream);
cudaError_t launch_copy(const CopyJob& job, cudaStream_t stream);
cudaError_t launch_cast(const CastJob& job, cudaStream_t stream);
cudaError_t launch_pattern(const PatternJob& job, cudaStream_t stream);
/// Before the first product, between the two, and after the second.
cudaError_t launch_moe_gather(const MoeJob& job, cudaStream_t stream);
cudaError_t launch_moe_gate(const MoeJob& job, cudaStream_t stream);
cudaError_t launch_moe_combine(const MoeJob& job, cudaStream_t stream);
/// Spins for a tenth of a millisecond, and stores the clock of its SM.
cudaError_t launch_clock_probe(float* gigahertz, cudaStream_t stream);

}  // namespace servefit::exec::cuda
