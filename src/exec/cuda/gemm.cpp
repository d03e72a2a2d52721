// Products through cuBLASLt, and experts through cuBLAS's batched product.
//
// The libraries are column-major. There the row-major y [m, n] = x [m, k] x transposed w [n, k] is
// D (n x m) = transposed A (k x n) x B (k x m), with A = w and B = x: the one layout that every precision
// has.
#include <cublasLt.h>

#include <algorithm>
#include <bit>

#include "exec/cuda/kernels.h"
#include "exec/cuda/queue.h"

namespace servefit::exec::cuda {
namespace {

const Library& lt_library() {
  static const Library library("cuBLASLt", toolkit_files("cublasLt"));
  return library;
}

const Library& blas_library() {
  static const Library library("cuBLAS", toolkit_files("cublas"));
  return library;
}

#define LT(function) SERVEFIT_IMPORT(lt_library(), function)

void check_blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Unavailable(std::string("cuBLAS failed: ") + LT(cublasLtGetStatusName)(status));
}

// From CUDA 12.8, and given as numbers so that older toolkits compile.
constexpr int kFp4Type = 33;
constexpr int kScaleModeOfA = 31;
constexpr int kScaleModeOfB = 32;
constexpr std::int32_t kFp8ScaleEach16 = 1;
constexpr int kFp8One = 0x38;

struct Format {
  cudaDataType_t data;
  cublasComputeType_t compute;
  cudaDataType_t scale;
  int least_capability;
};

Format format_of(Type type) {
  switch (type) {
    case Type::fp64: return {CUDA_R_64F, CUBLAS_COMPUTE_64F, CUDA_R_64F, 0};
    case Type::tf32: return {CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, 80};
    case Type::bf16: return {CUDA_R_16BF, CUBLAS_COMPUTE_32F, CUDA_R_32F, 80};
    case Type::fp16: return {CUDA_R_16F, CUBLAS_COMPUTE_32F, CUDA_R_32F, 70};
    case Type::fp8: return {CUDA_R_8F_E4M3, CUBLAS_COMPUTE_32F, CUDA_R_32F, 89};
    case Type::int8: return {CUDA_R_8I, CUBLAS_COMPUTE_32I, CUDA_R_32I, 75};
    case Type::int32: return {CUDA_R_32I, CUBLAS_COMPUTE_32I, CUDA_R_32I, 75};
    case Type::nvfp4: return {static_cast<cudaDataType_t>(kFp4Type), CUBLAS_COMPUTE_32F, CUDA_R_32F, 100};
    default: return {CUDA_R_32F, CUBLAS_COMPUTE_32F, CUDA_R_32F, 0};
  }
}

std::string capability_refusal(const Queue& queue, Type type) {
  const int least = format_of(type).least_capability;
  if (queue.compute_capability() >= least) return "";
  return "that type needs compute capability " + std::to_string(least / 10) + "." +
         std::to_string(least % 10);
}

cublasLtHandle_t lt_handle(Queue& queue) {
  if (!queue.cublas_lt) {
    cublasLtHandle_t handle = nullptr;
    check_blas(LT(cublasLtCreate)(&handle));
    queue.cublas_lt = std::shared_ptr<cublasLtContext>(handle, LT(cublasLtDestroy));
  }
  return static_cast<cublasLtHandle_t>(queue.cublas_lt.get());
}

/// One product's descriptors and the algorithm that the library ranks first.
class LtProduct {
 public:
  LtProduct(Resources& resources, Type type, std::int64_t m, std::int64_t n, std::int64_t k)
      : handle_(lt_handle(resources.queue)),
        type_(type),
        w_(layout(type, k, n)),
        x_(layout(type, k, m)),
        y_(layout(product_type(type), n, m)) {
    cublasLtMatmulDesc_t operation = nullptr;
    check_blas(LT(cublasLtMatmulDescCreate)(&operation, format_of(type).compute, format_of(type).scale));
    operation_.reset(operation, LT(cublasLtMatmulDescDestroy));
    set(CUBLASLT_MATMUL_DESC_TRANSA, std::int32_t{CUBLAS_OP_T});
    if (type == Type::nvfp4) {
      // A scale for every 16 values, padded to 128 rows and 64 values. All are 1, so their order is no
      // matter.
      const std::int64_t bytes = (k + 63) / 64 * 4 * ((std::max(m, n) + 127) / 128 * 128);
      const void* scales = resources.filled(bytes, kFp8One);
      set(kScaleModeOfA, kFp8ScaleEach16);
      set(kScaleModeOfB, kFp8ScaleEach16);
      set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scales);
      set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, scales);
    }
    choose_algorithm();
  }

  bool has_algorithm() const { return found_ > 0; }

  void launch(const void* x, const void* w, void* y, void* workspace, cudaStream_t stream) const {
    static constexpr double kDoubles[] = {1, 0};
    static constexpr float kFloats[] = {1, 0};
    static constexpr std::int32_t kIntegers[] = {1, 0};
    const auto scalar = [&](int index) -> const void* {
      if (type_ == Type::fp64) return &kDoubles[index];
      if (type_ == Type::int8) return &kIntegers[index];
      return &kFloats[index];
    };
    check_blas(LT(cublasLtMatmul)(handle_, operation_.get(), scalar(0), w, w_.get(), x, x_.get(), scalar(1),
                                  y, y_.get(), y, y_.get(), &best_.algo, workspace, Queue::kWorkspaceBytes,
                                  stream));
  }

 private:
  using Layout = std::shared_ptr<cublasLtMatrixLayoutOpaque_t>;

  static Layout layout(Type type, std::int64_t rows, std::int64_t columns) {
    cublasLtMatrixLayout_t made = nullptr;
    check_blas(LT(cublasLtMatrixLayoutCreate)(&made, format_of(type).data, rows, columns, rows));
    return {made, LT(cublasLtMatrixLayoutDestroy)};
  }

  template <class Value>
  void set(int attribute, Value value) {
    check_blas(LT(cublasLtMatmulDescSetAttribute)(
        operation_.get(), static_cast<cublasLtMatmulDescAttributes_t>(attribute), &value, sizeof(Value)));
  }

  void choose_algorithm() {
    cublasLtMatmulPreference_t made = nullptr;
    check_blas(LT(cublasLtMatmulPreferenceCreate)(&made));
    const std::shared_ptr<cublasLtMatmulPreferenceOpaque_t> preference(made,
                                                                       LT(cublasLtMatmulPreferenceDestroy));
    const std::uint64_t room = Queue::kWorkspaceBytes;
    check_blas(LT(cublasLtMatmulPreferenceSetAttribute)(made, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &room,
                                                        sizeof room));
    const cublasStatus_t status = LT(cublasLtMatmulAlgoGetHeuristic)(
        handle_, operation_.get(), w_.get(), x_.get(), y_.get(), y_.get(), made, 1, &best_, &found_);
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) {
      found_ = 0;
    } else {
      check_blas(status);
    }
  }

  cublasLtHandle_t handle_;
  Type type_;
  Layout w_, x_, y_;
  std::shared_ptr<cublasLtMatmulDescOpaque_t> operation_;
  cublasLtMatmulHeuristicResult_t best_{};
  int found_ = 0;
};

cublasHandle_t blas_handle(Queue& queue) {
  if (!queue.cublas) {
    cublasHandle_t handle = nullptr;
    check_blas(SERVEFIT_IMPORT(blas_library(), cublasCreate_v2)(&handle));
    const std::shared_ptr<cublasContext> owned(handle, SERVEFIT_IMPORT(blas_library(), cublasDestroy_v2));
    // In this order: setting the stream drops the workspace.
    check_blas(SERVEFIT_IMPORT(blas_library(), cublasSetStream_v2)(handle, queue.stream()));
    check_blas(SERVEFIT_IMPORT(blas_library(), cublasSetWorkspace_v2)(handle, queue.workspace(),
                                                                      Queue::kWorkspaceBytes));
    queue.cublas = owned;
  }
  return static_cast<cublasHandle_t>(queue.cublas.get());
}

/// Every tile's rows times its weight [n, k]. The last three arguments choose among the job's pointer lists.
void multiply_tiles(cublasHandle_t handle, const MoeJob& job, std::int64_t n, std::int64_t k, int w, int x,
                    int y) {
  // The header overloads the name, so the wanted form is spelled out and checked against it.
  using Batched = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                 const void*, const void* const*, cudaDataType, int, const void* const*,
                                 cudaDataType, int, const void*, void* const*, cudaDataType, int, int,
                                 cublasComputeType_t, cublasGemmAlgo_t);
  auto* batched = reinterpret_cast<decltype(static_cast<Batched*>(&cublasGemmBatchedEx))>(
      blas_library().symbol("cublasGemmBatchedEx"));
  const float one = 1;
  const float zero = 0;
  const cudaDataType data = format_of(job.type).data;
  const auto list = [&](int index) { return job.pointers + index * job.tiles; };
  check_blas(batched(handle, CUBLAS_OP_T, CUBLAS_OP_N, n, job.tile_rows, k, &one, list(w), data, k, list(x),
                     data, k, &zero, const_cast<void* const*>(list(y)), data, n, job.tiles,
                     CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

/// The routing is known only on the device, so there are tiles enough for any. An expert that is in use takes
/// one tile for its first token and another for every tile_rows more.
MoeJob moe_job(const Call& call) {
  const Spec& spec = call.output.spec;
  MoeJob job{spec.type,
             call.inputs[0].data,
             call.inputs[1].data,
             call.inputs[2].data,
             call.inputs[3].data,
             call.output.data,
             spec.rows(),
             spec.columns(),
             call.inputs[3].spec.columns(),
             static_cast<int>(call.inputs[1].spec.columns()),
             call.attributes.top_k};
  const std::int64_t picks = job.tokens * job.top_k;
  if (picks > 1 << 28 || call.inputs[1].spec.columns() > 1 << 14 || job.hidden % 8 != 0 ||
      job.width % 8 != 0) {
    throw Unavailable(
        "on CUDA, moe needs h and w in multiples of 8, at most 16,384 experts and at most 2^28 choices");
  }
  job.tile_rows =
      static_cast<int>(std::clamp<std::uint64_t>(std::bit_ceil<std::uint64_t>(picks / job.experts), 16, 128));
  const std::int64_t used = std::min<std::int64_t>(picks, job.experts);
  const std::int64_t if_all_full = job.experts * ((job.tokens + job.tile_rows - 1) / job.tile_rows);
  job.tiles = static_cast<int>(std::min(used + (picks - used) / job.tile_rows, if_all_full));
  return job;
}

}  // namespace

std::string cublas_version() {
  if (!lt_library().absence().empty()) return "";
  const std::size_t version = LT(cublasLtGetVersion)();
  return "cuBLASLt " + std::to_string(version / 10000) + "." + std::to_string(version / 100 % 100) + "." +
         std::to_string(version % 100);
}

std::string gemm_refusal(Queue& queue, Type type) {
  if (!lt_library().absence().empty()) return lt_library().absence();
  if (std::string why = capability_refusal(queue, type); !why.empty()) return why;
  if (type == Type::nvfp4 && LT(cublasLtGetVersion)() < 120800) return "nvfp4 needs cuBLASLt 12.8";
  Resources resources(queue);
  return LtProduct(resources, type, 256, 256, 256).has_algorithm()
             ? ""
             : "cuBLASLt has no kernel for that type on this GPU";
}

std::string moe_refusal(const Queue& queue, Type type) {
  for (const Library* library : {&lt_library(), &blas_library()}) {
    if (!library->absence().empty()) return library->absence();
  }
  return capability_refusal(queue, type);
}

Launch gemm_launch(const Call& call, Resources& resources) {
  const Spec& in = call.inputs[0].spec;
  const std::int64_t n = call.output.spec.columns();
  const LtProduct product(resources, in.type, in.rows(), n, in.columns());
  if (!product.has_algorithm()) {
    throw Unavailable("cuBLASLt has no kernel for m " + std::to_string(in.rows()) + ", n " +
                      std::to_string(n) + ", k " + std::to_string(in.columns()) +
                      " in that type; try n and k in multiples of 32");
  }
  return [product, x = call.inputs[0].data, w = call.inputs[1].data, y = call.output.data,
          workspace = resources.queue.workspace(),
          stream = resources.queue.stream()] { product.launch(x, w, y, workspace, stream); };
}

Launch moe_launch(const Call& call, Resources& resources) {
  MoeJob job = moe_job(call);
  job.loads = static_cast<int*>(resources.filled(2 * sizeof(int) * job.experts, 0));
  job.first_rows = job.loads + job.experts;
  std::size_t end = 0;
  const auto take = [&](std::size_t bytes) {
    const std::size_t start = end;
    end += (bytes + 255) / 256 * 256;
    return start;
  };
  const std::size_t column = static_cast<std::size_t>(job.tiles) * job.tile_rows * bits_of(job.type) / 8;
  const std::size_t rows = take(column * job.hidden);
  const std::size_t wide = take(column * 2 * job.width);
  const std::size_t gated = take(column * job.width);
  const std::size_t picks = take(job.tokens * job.top_k * sizeof(MoeJob::Pick));
  const std::size_t pointers = take(5 * sizeof(void*) * job.tiles);
  resources.reserve(end);
  return [=, &resources, handle = blas_handle(resources.queue), stream = resources.queue.stream()]() mutable {
    char* scratch = resources.scratch();
    job.rows = scratch + rows;
    job.wide = scratch + wide;
    job.gated = scratch + gated;
    job.picks = reinterpret_cast<MoeJob::Pick*>(scratch + picks);
    job.pointers = reinterpret_cast<const void**>(scratch + pointers);
    check(launch_moe_gather(job, stream), "routing tokens");
    multiply_tiles(handle, job, 2 * job.width, job.hidden, 0, 1, 2);
    check(launch_moe_gate(job, stream), "gating experts");
    multiply_tiles(handle, job, job.hidden, job.width, 3, 4, 1);
    check(launch_moe_combine(job, stream), "summing experts");
  };
}

}  // namespace servefit::exec::cuda
