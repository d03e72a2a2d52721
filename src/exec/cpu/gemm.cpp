// Matrix products, and every call into oneDNN.
//
// oneDNN multiplies bf16 only with AVX-512, and without VNNI its int8 sums saturate. There the operands are
// widened panel by panel for its fp32 product. That is exact for int8 in runs of 1,024 terms, whose sum is at
// most 2^24. With few rows the widening would cost more than the product, so those read bf16 directly.
#include <dnnl.h>
#include <dnnl_debug.h>

#include "exec/cpu/kernels.h"

namespace servefit::exec::cpu {
namespace {

constexpr std::int64_t kPanelRows = 256;
constexpr std::int64_t kExactTerms = 1024;
constexpr std::int64_t kFewRows = 32;

void check(dnnl_status_t status) {
  if (status != dnnl_success) throw Unavailable(std::string("oneDNN failed: ") + dnnl_status2str(status));
}

dnnl_engine_t engine() {
  static dnnl_engine_t shared = [] {
    dnnl_engine_t made = nullptr;
    check(dnnl_engine_create(&made, dnnl_cpu, 0));
    return made;
  }();
  return shared;
}

dnnl_data_type_t library_type(Type type) {
  return type == Type::fp32   ? dnnl_f32
         : type == Type::bf16 ? dnnl_bf16
         : type == Type::int8 ? dnnl_s8
                              : dnnl_s32;
}

/// oneDNN's matmul primitive on fixed operands.
class Matmul {
 public:
  /// Null if the library has only a reference kernel or an inexact one.
  static std::shared_ptr<Matmul> make(const Call& call, Scratch& scratch) {
    const bool vnni =
        (dnnl_get_effective_cpu_isa() & dnnl_cpu_isa_avx512_core_vnni) == dnnl_cpu_isa_avx512_core_vnni;
    if (call.inputs[0].spec.type == Type::int8 && !vnni) return nullptr;
    auto made = std::make_shared<Matmul>();
    return made->prepare(call, scratch) ? made : nullptr;
  }

  void run(float* scratch) {
    if (scratch_ != scratch) check(dnnl_memory_set_data_handle(arguments_.back().memory, scratch_ = scratch));
    check(
        dnnl_primitive_execute(primitive_, stream_, static_cast<int>(arguments_.size()), arguments_.data()));
    check(dnnl_stream_wait(stream_));
  }

 private:
  template <class T>
  T* own(T* handle, dnnl_status_t (*destroy)(T*)) {
    owned_.emplace_back(handle, destroy);
    return handle;
  }

  // Version 3 made memory descriptors opaque and dropped operation descriptors.
  auto matrix(Type type, std::int64_t rows, std::int64_t columns, dnnl_format_tag_t order) {
    const dnnl_dims_t sizes = {rows, columns};
#if DNNL_VERSION_MAJOR >= 3
    dnnl_memory_desc_t made = nullptr;
    check(dnnl_memory_desc_create_with_tag(&made, 2, sizes, library_type(type), order));
    return own(made, dnnl_memory_desc_destroy);
#else
    auto made = std::make_shared<dnnl_memory_desc_t>();
    check(dnnl_memory_desc_init_by_tag(made.get(), 2, sizes, library_type(type), order));
    owned_.push_back(made);
    return made.get();
#endif
  }

  void bind(int argument, const auto* layout, void* data) {
    dnnl_memory_t memory = nullptr;
    check(dnnl_memory_create(&memory, layout, engine(), data));
    arguments_.push_back({argument, own(memory, dnnl_memory_destroy)});
  }

  bool prepare(const Call& call, Scratch& scratch) {
    const Spec& in = call.inputs[0].spec;
    const auto* x = matrix(in.type, in.rows(), in.columns(), dnnl_ab);
    const auto* w = matrix(in.type, in.columns(), call.output.spec.columns(), dnnl_ba);
    const auto* y = matrix(call.output.spec.type, in.rows(), call.output.spec.columns(), dnnl_ab);
    dnnl_primitive_attr_t attributes = nullptr;
    check(dnnl_primitive_attr_create(&attributes));
    // The library's own scratchpad ties a primitive to the thread that made it.
    check(dnnl_primitive_attr_set_scratchpad_mode(own(attributes, dnnl_primitive_attr_destroy),
                                                  dnnl_scratchpad_mode_user));
    dnnl_primitive_desc_t choice = nullptr;
#if DNNL_VERSION_MAJOR >= 3
    const dnnl_status_t status =
        dnnl_matmul_primitive_desc_create(&choice, engine(), x, w, nullptr, y, attributes);
#else
    dnnl_matmul_desc_t operation;
    check(dnnl_matmul_desc_init(&operation, x, w, nullptr, y));
    const dnnl_status_t status =
        dnnl_primitive_desc_create(&choice, &operation, attributes, engine(), nullptr);
#endif
    if (status == dnnl_unimplemented) return false;
    check(status);
    const char* name = "";
    check(dnnl_primitive_desc_query(own(choice, dnnl_primitive_desc_destroy), dnnl_query_impl_info_str, 0,
                                    &name));
    if (std::string_view(name).starts_with("ref")) return false;

    check(dnnl_primitive_create(&primitive_, choice));
    own(primitive_, dnnl_primitive_destroy);
    check(dnnl_stream_create(&stream_, engine(), dnnl_stream_default_flags));
    own(stream_, dnnl_stream_destroy);
    bind(DNNL_ARG_SRC, x, call.inputs[0].data);
    bind(DNNL_ARG_WEIGHTS, w, call.inputs[1].data);
    bind(DNNL_ARG_DST, y, call.output.data);
    const auto* spare = dnnl_primitive_desc_query_md(choice, dnnl_query_scratchpad_md, 0);
    bind(DNNL_ARG_SCRATCHPAD, spare, nullptr);
    scratch.reserve(static_cast<std::int64_t>(dnnl_memory_desc_get_size(spare) / sizeof(float)) + 1);
    return true;
  }

  std::vector<std::shared_ptr<void>> owned_;
  dnnl_primitive_t primitive_ = nullptr;
  dnnl_stream_t stream_ = nullptr;
  std::vector<dnnl_exec_arg_t> arguments_;
  float* scratch_ = nullptr;
};

/// Widens a bf16 row. In each run of 16 the even elements come first, as a shift and a mask leave a weight's.
SERVEFIT_VECTORISED void widen_in_halves(const std::uint16_t* from, float* to, std::int64_t count) {
  std::int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    Words pairs;
    std::memcpy(&pairs, from + i, sizeof pairs);
    const Words halves[2] = {pairs << 16, pairs & 0xFFFF0000};
    std::memcpy(to + i, halves, sizeof halves);
  }
  for (; i < count; ++i) to[i] = from_bf16(from[i]);
}

/// kRows rows of x with kColumns rows of w.
template <int kRows, int kColumns>
void dot_block(const float* x, const std::uint16_t* w, std::uint16_t* y, std::int64_t n, std::int64_t k) {
  Floats sums[kRows][kColumns] = {};
  std::int64_t i = 0;
  for (; i + 16 <= k; i += 16) {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
#pragma GCC unroll 4
      for (int column = 0; column < kColumns; ++column) {
        Words pairs;
        std::memcpy(&pairs, w + column * k + i, sizeof pairs);
        if (half == 0) __builtin_prefetch(w + (column + kColumns) * k + i);
        const auto weights = reinterpret_cast<Floats>(half == 0 ? pairs << 16 : pairs & 0xFFFF0000);
#pragma GCC unroll 4
        for (int row = 0; row < kRows; ++row) {
          Floats values;
          std::memcpy(&values, x + row * k + i + half * 8, sizeof values);
          sums[row][column] += values * weights;
        }
      }
    }
  }
#pragma GCC unroll 8
  for (int cell = 0; cell < kRows * kColumns; ++cell) {
    const int row = cell / kColumns;
    const int column = cell % kColumns;
    const Floats s = sums[row][column];
    float sum = ((s[0] + s[4]) + (s[1] + s[5])) + ((s[2] + s[6]) + (s[3] + s[7]));
    for (std::int64_t rest = i; rest < k; ++rest) sum += x[row * k + rest] * from_bf16(w[column * k + rest]);
    y[row * n + column] = to_bf16(sum);
  }
}

SERVEFIT_VECTORISED void dot_columns(const float* x, const std::uint16_t* w, std::uint16_t* y, std::int64_t m,
                                     std::int64_t n, std::int64_t k, std::int64_t begin, std::int64_t end) {
  for (; begin + 4 <= end; begin += 4) {
    std::int64_t row = 0;
    for (; row + 2 <= m; row += 2) dot_block<2, 4>(x + row * k, w + begin * k, y + row * n + begin, n, k);
    if (row < m) dot_block<1, 4>(x + row * k, w + begin * k, y + row * n + begin, n, k);
  }
  for (; begin < end; ++begin) {
    for (std::int64_t row = 0; row < m; ++row)
      dot_block<1, 1>(x + row * k, w + begin * k, y + row * n + begin, n, k);
  }
}

/// Columns [first, first + count) of the product, from x already widened.
void panel_product(const FloatProduct& product, const float* x, const void* w, void* y, std::int64_t m,
                   std::int64_t first, std::int64_t count, float* panel) {
  const auto [type, most_rows, n, k] = product;
  float* sums = panel + kPanelRows * k;
  widen(type, element(type, w, first * k), panel, count * k);
  if (type == Type::bf16) {
    Sgemm{m, count, k, k, k, count}(x, panel, sums);
    for (std::int64_t row = 0; row < m; ++row)
      narrow(type, sums + row * count, element(type, y, row * n + first), count);
    return;
  }
  for (std::int64_t done = 0; done < k; done += kExactTerms) {
    Sgemm{m, count, std::min(kExactTerms, k - done), k, k, count}(x + done, panel + done, sums);
    for (std::int64_t row = 0; row < m; ++row) {
      auto* out = static_cast<std::uint32_t*>(y) + row * n + first;
      for (std::int64_t i = 0; i < count; ++i)
        out[i] = (done == 0 ? 0 : out[i]) + static_cast<std::int32_t>(sums[row * count + i]);
    }
  }
}

}  // namespace

void Sgemm::operator()(const float* a, const float* b, float* c) const {
  check(dnnl_sgemm('N', transposed ? 'T' : 'N', m, n, k, scale, a, lda, b, ldb, 0, c, ldc));
}

std::int64_t FloatProduct::scratch_floats() const {
  return type == Type::fp32 ? 0 : most_rows * k + thread_count() * kPanelRows * (k + most_rows);
}

void FloatProduct::operator()(const void* x, const void* w, void* y, std::int64_t m, float* scratch) const {
  if (type == Type::fp32) {
    return Sgemm{m, n, k, k, k, n}(static_cast<const float*>(x), static_cast<const float*>(w),
                                   static_cast<float*>(y));
  }
  if (type == Type::bf16 && m <= kFewRows) {
    for (std::int64_t row = 0; row < m; ++row)
      widen_in_halves(static_cast<const std::uint16_t*>(x) + row * k, scratch + row * k, k);
    return split_range(n, 32, [&](std::int64_t begin, std::int64_t end, int) {
      dot_columns(scratch, static_cast<const std::uint16_t*>(w), static_cast<std::uint16_t*>(y), m, n, k,
                  begin, end);
    });
  }
  split_range(m * k, kGrain, [&](std::int64_t begin, std::int64_t end, int) {
    widen(type, element(type, x, begin), scratch + begin, end - begin);
  });
  split_range(n, 32, [&](std::int64_t begin, std::int64_t end, int thread) {
    float* panel = scratch + most_rows * k + thread * kPanelRows * (k + most_rows);
    for (; begin < end; begin += kPanelRows)
      panel_product(*this, scratch, w, y, m, begin, std::min(kPanelRows, end - begin), panel);
  });
}

std::string library_version() {
  const dnnl_version_t* version = dnnl_version();
  return "oneDNN " + std::to_string(version->major) + "." + std::to_string(version->minor) + "." +
         std::to_string(version->patch);
}

Kernel gemm_kernel(const Call& call, Scratch& scratch) {
  if (auto matmul = Matmul::make(call, scratch)) return [matmul, &scratch] { matmul->run(scratch.data); };
  const Spec& in = call.inputs[0].spec;
  const FloatProduct product{in.type, in.rows(), call.output.spec.columns(), in.columns()};
  scratch.reserve(product.scratch_floats());
  return [product, x = call.inputs[0].data, w = call.inputs[1].data, y = call.output.data, &scratch] {
    product(x, w, y, product.most_rows, scratch.data);
  };
}

}  // namespace servefit::exec::cpu
