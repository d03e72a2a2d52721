// The CUDA back end against its targets. scripts/gpu-check builds and runs it.
#include <cublasLt.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "exec/backend.h"
#include "exec/scaling.h"

namespace servefit::exec {
namespace {

/// From the cuBLASLt that the back end loaded.
void* lt_symbol(const char* name) {
  for (const char* file : {"libcublasLt.so.13", "libcublasLt.so.12"}) {
    if (void* library = dlopen(file, RTLD_NOW | RTLD_NOLOAD)) return dlsym(library, name);
  }
  throw Unavailable("cuBLASLt is not loaded");
}

#define DIRECT(function, ...)                                                                              \
  if (reinterpret_cast<decltype(&(function))>(lt_symbol(#function))(__VA_ARGS__) != CUBLAS_STATUS_SUCCESS) \
  throw Unavailable(#function " failed")

/// The best time of y = x w' in bf16 through cuBLASLt's own calls, and through the executor, in turns.
std::pair<Seconds, Seconds> time_both(const std::shared_ptr<Backend>& gpu, std::int64_t m,
                                      std::int64_t side) {
  constexpr std::uint64_t kWorkspace = 32 << 20;
  constexpr int kRepeats = 200;
  Tensors tensors(gpu);
  const auto tensor = [&](const char* name, const Spec& spec) {
    tensors.allocate(name, spec);
    tensors.fill(name, {.seed = static_cast<std::uint64_t>(*name)});
    return tensors.at(name).memory.get();
  };
  const void* x = tensor("x", {Type::bf16, {m, side}});
  const void* w = tensor("w", {Type::bf16, {side, side}});
  void* y = tensor("y", {Type::bf16, {m, side}});
  void* space = tensor("space", {Type::int8, {kWorkspace}});
  Executor executor(tensors);
  executor.load({{{Operation::gemm, {"x", "w"}, "y"}}});

  cublasLtHandle_t handle = nullptr;
  cublasLtMatmulDesc_t operation = nullptr;
  cublasLtMatrixLayout_t weight = nullptr;
  cublasLtMatrixLayout_t rows = nullptr;
  cublasLtMatmulPreference_t preference = nullptr;
  cublasLtMatmulHeuristicResult_t best{};
  const std::int32_t transposed = CUBLAS_OP_T;
  int found = 0;
  DIRECT(cublasLtCreate, &handle);
  DIRECT(cublasLtMatmulDescCreate, &operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  DIRECT(cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
         sizeof transposed);
  DIRECT(cublasLtMatrixLayoutCreate, &weight, CUDA_R_16BF, side, side, side);
  DIRECT(cublasLtMatrixLayoutCreate, &rows, CUDA_R_16BF, side, m, side);
  DIRECT(cublasLtMatmulPreferenceCreate, &preference);
  DIRECT(cublasLtMatmulPreferenceSetAttribute, preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
         &kWorkspace, sizeof kWorkspace);
  DIRECT(cublasLtMatmulAlgoGetHeuristic, handle, operation, weight, rows, rows, rows, preference, 1, &best,
         &found);
  auto* matmul = reinterpret_cast<decltype(&cublasLtMatmul)>(lt_symbol("cublasLtMatmul"));

  const auto wall = [](const auto& job) {
    const auto start = std::chrono::steady_clock::now();
    job();
    return Seconds{std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() /
                   kRepeats};
  };
  const auto direct = [&] {
    const float one = 1;
    const float zero = 0;
    bool done = true;
    for (int i = 0; i < kRepeats; ++i) {
      done = done && matmul(handle, operation, &one, w, weight, x, rows, &zero, y, rows, y, rows, &best.algo,
                            space, kWorkspace, nullptr) == CUBLAS_STATUS_SUCCESS;
    }
    if (cudaDeviceSynchronize() != cudaSuccess || !done) throw Unavailable("cublasLtMatmul failed");
  };
  std::pair times(Seconds{1e9}, Seconds{1e9});
  for (int round = 0; round < 12; ++round) {
    const std::pair now(wall(direct), wall([&] { executor.run(kRepeats); }));
    // The first rounds bring the card to its working temperature.
    if (round >= 4) times = {std::min(times.first, now.first), std::min(times.second, now.second)};
  }
  return times;
}

bool meets_targets() {
  const auto gpu = open_backend("cuda");
  fmt::print("{}: {}\n", gpu->info().name, gpu->info().versions);
  bool met = true;
  for (const std::int64_t depth : {10, 160, 1280, 10'240}) {
    const ScalePoint point = measure_point(gpu, Fusion::off, depth, 200'000 / depth);
    fmt::print("Unfused replay at depth {:>5}: {:.2f} us an operation (target 1.5)\n", depth,
               to_us(point.per_op()));
    met = met && point.verified && to_us(point.per_op()) <= 1.5;
  }
  for (const std::int64_t m : {16, 512, 8192}) {
    const auto [direct, through] = time_both(gpu, m, 8192);
    fmt::print("bf16 GEMM {:>4} x 8192 x 8192: {:.1f} TFLOP/s, {:.1f}% of direct cuBLASLt (target 95)\n", m,
               2e-12 * 8192 * 8192 * static_cast<double>(m) / through.value, 100 * (direct / through));
    met = met && direct / through >= 0.95;
  }
  return met;
}

}  // namespace
}  // namespace servefit::exec

int main() try { return servefit::exec::meets_targets() ? 0 : 1; } catch (const servefit::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 3;
}
