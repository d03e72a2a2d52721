// The CPU back end's kernels. Each is prepared once for its operands, and then only runs.
#pragma once

#include <algorithm>
#include <functional>

#include "exec/module.h"

// Compiles a function for AVX2 as well, and picks when the module loads.
#if defined(__x86_64__) && !defined(__clang__)
#define SERVEFIT_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default"), flatten))
#else
#define SERVEFIT_VECTORISED
#endif

namespace servefit::exec::cpu {

using Kernel = std::function<void()>;

using Floats = float __attribute__((vector_size(32)));
using Words = std::uint32_t __attribute__((vector_size(32)));

/// Working memory that all the kernels of a program share. They reserve while they are prepared, and find it
/// allocated when they run.
struct Scratch {
  std::int64_t floats = 0;
  float* data = nullptr;
  void reserve(std::int64_t count) { floats = std::max(floats, count); }
};

/// $SERVEFIT_THREADS, else OpenMP's choice.
int thread_count();

/// Cuts [0, count) among the threads at multiples of `grain`, and runs body(begin, end, thread) on each part.
void split_range(std::int64_t count, std::int64_t grain,
                 void (*part)(const void*, std::int64_t, std::int64_t, int), const void* body);
template <class Body>
void split_range(std::int64_t count, std::int64_t grain, const Body& body) {
  if (count <= grain) return body(0, count, 0);
  const auto part = [](const void* held, std::int64_t begin, std::int64_t end, int thread) {
    (*static_cast<const Body*>(held))(begin, end, thread);
  };
  split_range(count, grain, part, &body);
}

/// Fewer elements than this are not worth a thread.
inline constexpr std::int64_t kGrain = 16'384;

inline void* element(Type type, const void* data, std::int64_t index) {
  return static_cast<char*>(const_cast<void*>(data)) + index * bits_of(type) / 8;
}

/// Rows of fp32, bf16 or (to widen) int8, to and from floats.
void widen(Type type, const void* from, float* to, std::int64_t count);
void narrow(Type type, const float* from, void* to, std::int64_t count);
void softmax_row(float* row, std::int64_t count);
/// gate = silu(gate) x up
void gate_row(float* gate, const float* up, std::int64_t count);
/// sum += weight x row
void add_row(float* sum, float weight, const float* row, std::int64_t count);
float dot_rows(const float* a, const float* b, std::int64_t count);

void fill_pattern(const Operand& tensor, Pattern pattern);
std::uint64_t count_mismatches(const Operand& tensor, const void* expected, Pattern pattern);

/// c [m, n] = scale x a [m, k] x b, where b is [k, n], or [n, k] if transposed. The ld are row strides.
struct Sgemm {
  std::int64_t m, n, k, lda, ldb, ldc;
  bool transposed = true;
  float scale = 1;
  void operator()(const float* a, const float* b, float* c) const;
};

/// y [m, n] = x [m, k] x transposed w [n, k], for any m up to `most_rows`, computed exactly in floats.
struct FloatProduct {
  Type type;
  std::int64_t most_rows, n, k;
  std::int64_t scratch_floats() const;
  void operator()(const void* x, const void* w, void* y, std::int64_t m, float* scratch) const;
};

std::string library_version();

Kernel chain_kernel(const Call& call);
/// rms_norm, softmax and rope.
Kernel row_kernel(const Call& call, Scratch& scratch);
/// cast, slice and insert.
Kernel copy_kernel(const Call& call);
Kernel gemm_kernel(const Call& call, Scratch& scratch);
Kernel attention_kernel(const Call& call, Scratch& scratch);
Kernel moe_kernel(const Call& call, Scratch& scratch);

}  // namespace servefit::exec::cpu
