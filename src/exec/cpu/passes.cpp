// Passes over memory: row operations, patterns and copies.
#include <cmath>

#include "exec/cpu/kernels.h"
#include "exec/rope.h"

namespace servefit::exec::cpu {
namespace {

/// e^x = 2^n e^r with |r| <= ln(2)/2, and e^r by its series: within 3e-7, and with no branch or call.
float exponential(float x) {
  constexpr float kRounder = 12582912;  // 1.5 x 2^23
  const float bounded = std::min(std::max(x, -87.0F), 88.0F);
  const float shifted = bounded * 1.44269504F + kRounder;
  const float n = shifted - kRounder;
  const float r = bounded - n * 0.693359375F + n * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1.F / 6 + r * (1.F / 24 + r * (1.F / 120 + r * (1.F / 720))))));
  const float power = series * same_bits<float>((same_bits<std::uint32_t>(shifted) + 127) << 23);
  return x < -60 ? 0 : power;  // smaller results would soon be subnormal, which is slow
}

float silu(float x) { return x < -87 ? 0 : x / (1 + exponential(-x)); }

SERVEFIT_VECTORISED void normalise_row(float* row, const float* weight, std::int64_t count, float epsilon) {
  const float scale = 1 / std::sqrt(dot_rows(row, row, count) / count + epsilon);
  for (std::int64_t i = 0; i < count; ++i) row[i] *= scale * weight[i];
}

/// `turn` holds `half` cosines and then their sines.
SERVEFIT_VECTORISED void rotate_row(float* row, const float* turn, std::int64_t half) {
#pragma omp simd
  for (std::int64_t i = 0; i < half; ++i) {
    const float a = row[i];
    const float b = row[half + i];
    row[i] = a * turn[i] - b * turn[half + i];
    row[half + i] = b * turn[i] + a * turn[half + i];
  }
}

void fill_as(Type type, void* data, Pattern pattern, std::int64_t first, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) set_bits(type, data, i, pattern_bits(type, pattern, first + i));
}

/// Writes `count` elements of the pattern, from its element `first` on. A constant type vectorises.
SERVEFIT_VECTORISED void fill_range(Type type, void* data, Pattern pattern, std::int64_t first,
                                    std::int64_t count) {
  if (type == Type::bf16) return fill_as(Type::bf16, data, pattern, first, count);
  if (type == Type::fp32) return fill_as(Type::fp32, data, pattern, first, count);
  if (type == Type::int32) return fill_as(Type::int32, data, pattern, first, count);
  fill_as(type, data, pattern, first, count);
}

std::uint64_t differences(Type type, const void* a, const void* b, std::int64_t count) {
  std::uint64_t found = 0;
  for (std::int64_t i = 0; i < count; ++i)
    found += is_mismatch(type, bits_at(type, a, i), bits_at(type, b, i));
  return found;
}

SERVEFIT_VECTORISED std::uint64_t compare_range(Type type, const void* a, const void* b, std::int64_t count) {
  if (type == Type::bf16) return differences(Type::bf16, a, b, count);
  if (type == Type::fp32) return differences(Type::fp32, a, b, count);
  if (type == Type::int32) return differences(Type::int32, a, b, count);
  return differences(type, a, b, count);
}

SERVEFIT_VECTORISED void cast_range(Type from, const void* in, Type to, void* out, std::int64_t begin,
                                    std::int64_t end) {
  const auto convert = [&](Type a, Type b) {
    for (std::int64_t i = begin; i < end; ++i) set_bits(b, out, i, encode(b, decode(a, bits_at(a, in, i))));
  };
  if (from == Type::bf16 && to == Type::int8) return convert(Type::bf16, Type::int8);
  if (from == Type::int32 && to == Type::bf16) return convert(Type::int32, Type::bf16);
  convert(from, to);
}

/// Copies `rows` runs of `width` elements.
Kernel rows_copy(Type type, const void* from, std::int64_t from_stride, void* to, std::int64_t to_stride,
                 std::int64_t rows, std::int64_t width) {
  return [=] {
    split_range(rows, kGrain / width + 1, [&](std::int64_t begin, std::int64_t end, int) {
      for (std::int64_t row = begin; row < end; ++row) {
        std::memcpy(element(type, to, row * to_stride), element(type, from, row * from_stride),
                    width * bits_of(type) / 8);
      }
    });
  };
}

}  // namespace

SERVEFIT_VECTORISED void widen(Type type, const void* from, float* to, std::int64_t count) {
  if (type == Type::fp32) {
    std::memcpy(to, from, count * sizeof(float));
  } else if (type == Type::bf16) {
    for (std::int64_t i = 0; i < count; ++i) to[i] = from_bf16(static_cast<const std::uint16_t*>(from)[i]);
  } else {
    for (std::int64_t i = 0; i < count; ++i) to[i] = static_cast<const std::int8_t*>(from)[i];
  }
}

SERVEFIT_VECTORISED void narrow(Type type, const float* from, void* to, std::int64_t count) {
  if (type == Type::fp32) {
    std::memcpy(to, from, count * sizeof(float));
  } else {
    for (std::int64_t i = 0; i < count; ++i) static_cast<std::uint16_t*>(to)[i] = to_bf16(from[i]);
  }
}

SERVEFIT_VECTORISED void softmax_row(float* row, std::int64_t count) {
  float most = row[0];
#pragma omp simd reduction(max : most)
  for (std::int64_t i = 0; i < count; ++i) most = row[i] > most ? row[i] : most;
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::int64_t i = 0; i < count; ++i) {
    row[i] = exponential(row[i] - most);
    sum += row[i];
  }
  const float scale = 1 / sum;
  for (std::int64_t i = 0; i < count; ++i) row[i] *= scale;
}

SERVEFIT_VECTORISED void gate_row(float* gate, const float* up, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) gate[i] = silu(gate[i]) * up[i];
}

SERVEFIT_VECTORISED void add_row(float* sum, float weight, const float* row, std::int64_t count) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) sum[i] += weight * row[i];
}

SERVEFIT_VECTORISED float dot_rows(const float* a, const float* b, std::int64_t count) {
  constexpr int kLanes = 32;
  float lanes[kLanes] = {};
  std::int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += a[i + lane] * b[i + lane];
  }
  for (int lane = 0; lane < 8; ++lane)
    lanes[lane] = (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 16] + lanes[lane + 24]);
  float sum =
      ((lanes[0] + lanes[4]) + (lanes[1] + lanes[5])) + ((lanes[2] + lanes[6]) + (lanes[3] + lanes[7]));
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

void fill_pattern(const Operand& tensor, Pattern pattern) {
  split_range(tensor.spec.elements(), kGrain, [&](std::int64_t begin, std::int64_t end, int) {
    fill_range(tensor.spec.type, element(tensor.spec.type, tensor.data, begin), pattern, begin, end - begin);
  });
}

std::uint64_t count_mismatches(const Operand& tensor, const void* expected, Pattern pattern) {
  const Type type = tensor.spec.type;
  std::uint64_t total = 0;
  split_range(tensor.spec.elements(), kGrain, [&](std::int64_t begin, std::int64_t end, int) {
    constexpr std::int64_t kBlock = 2048;
    alignas(64) std::byte block[kBlock * sizeof(double)] = {};
    std::uint64_t found = 0;
    for (; begin < end; begin += kBlock) {
      const std::int64_t count = std::min(kBlock, end - begin);
      if (expected == nullptr) fill_range(type, block, pattern, begin, count);
      found += compare_range(type, element(type, tensor.data, begin),
                             expected == nullptr ? block : element(type, expected, begin), count);
    }
#pragma omp atomic
    total += found;
  });
  return total;
}

Kernel row_kernel(const Call& call, Scratch& scratch) {
  const std::int64_t width = call.output.spec.columns();
  const std::int64_t stride = width + 16;  // keeps the threads' rows on different cache lines
  scratch.reserve(stride * (thread_count() + 1));
  const auto turns = call.operation == Operation::rope ? turns_of(call) : std::vector<float>();
  return [call, width, stride, turns, &scratch] {
    const Spec& spec = call.output.spec;
    if (call.operation == Operation::rms_norm) widen(spec.type, call.inputs[1].data, scratch.data, width);
    split_range(spec.rows(), kGrain / width + 1, [&](std::int64_t begin, std::int64_t end, int thread) {
      float* row = scratch.data + (thread + 1) * stride;
      for (std::int64_t index = begin; index < end; ++index) {
        widen(spec.type, element(spec.type, call.inputs[0].data, index * width), row, width);
        if (call.operation == Operation::rms_norm) {
          normalise_row(row, scratch.data, width, call.attributes.epsilon);
        } else if (call.operation == Operation::softmax) {
          softmax_row(row, width);
        } else {
          rotate_row(row, &turns[index / spec.shape[2] % spec.shape[1] * width], width / 2);
        }
        narrow(spec.type, row, element(spec.type, call.output.data, index * width), width);
      }
    });
  };
}

Kernel copy_kernel(const Call& call) {
  const Operand& in = call.inputs.back();
  const Operand& out = call.output;
  const Type type = out.spec.type;
  if (call.operation == Operation::slice) {
    const std::int64_t width = out.spec.elements() / in.spec.rows();
    return rows_copy(type, element(type, in.data, call.attributes.offset), in.spec.columns(), out.data, width,
                     in.spec.rows(), width);
  }
  if (call.operation == Operation::insert) {
    const std::int64_t sequences = in.spec.shape[0];
    const std::int64_t width = in.spec.elements() / sequences;
    return rows_copy(type, in.data, width,
                     element(type, out.data, call.attributes.position * (width / in.spec.shape[1])),
                     out.spec.elements() / sequences, sequences, width);
  }
  return [in, out] {
    split_range(out.spec.elements(), kGrain, [&](std::int64_t begin, std::int64_t end, int) {
      cast_range(in.spec.type, in.data, out.spec.type, out.data, begin, end);
    });
  };
}

}  // namespace servefit::exec::cpu
