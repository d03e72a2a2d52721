// The element types of tensors, their bits, and the seeded pattern that fills them. Host and device code
// share these functions, so a pattern made on a GPU can be recomputed on the host.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define SERVEFIT_ANYWHERE __host__ __device__ inline
#else
#define SERVEFIT_ANYWHERE inline
#endif

namespace servefit::exec {

/// tf32 is stored as fp32 and multiplied with ten mantissa bits. fp8 is E4M3. nvfp4 is E2M1, two to a byte
/// with the first in the low half, and its block scales are all 1.
enum class Type : std::uint8_t { fp64, fp32, tf32, bf16, fp16, fp8, int8, int32, nvfp4 };
inline constexpr int kTypeCount = 9;

SERVEFIT_ANYWHERE int bits_of(Type type) {
  switch (type) {
    case Type::fp64: return 64;
    case Type::bf16:
    case Type::fp16: return 16;
    case Type::fp8:
    case Type::int8: return 8;
    case Type::nvfp4: return 4;
    default: return 32;
  }
}

template <class To, class From>
SERVEFIT_ANYWHERE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

SERVEFIT_ANYWHERE float from_bf16(std::uint16_t bits) { return same_bits<float>(std::uint32_t{bits} << 16); }

/// To nearest, ties to even.
SERVEFIT_ANYWHERE std::uint16_t to_bf16(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  const std::uint32_t rounded = bits + 0x7FFF + ((bits >> 16) & 1);
  return static_cast<std::uint16_t>(((bits & 0x7FFFFFFF) > 0x7F800000 ? bits | 0x400000 : rounded) >> 16);
}

/// A float of E exponent and M mantissa bits. Magnitudes past the code kLargest become kOverflow.
template <int E, int M, std::uint32_t kLargest, std::uint32_t kOverflow, std::uint32_t kNan>
struct SmallFloat {
  static constexpr int kShift = 23 - M;
  static constexpr std::uint32_t kRebias = (128 - (1 << (E - 1))) << 23;
  /// Adding this number rounds to a multiple of the smallest subnormal, which it leaves in the low bits.
  static constexpr std::uint32_t kSubnormal = kRebias + ((kShift + 1) << 23);

  static SERVEFIT_ANYWHERE std::uint32_t encode(float value) {
    const auto bits = same_bits<std::uint32_t>(value);
    const std::uint32_t size = bits & 0x7FFFFFFF;
    std::uint32_t code = (size - kRebias + (1U << (kShift - 1)) - 1 + ((size >> kShift) & 1)) >> kShift;
    if (size < kRebias + (1 << 23)) {
      code = same_bits<std::uint32_t>(same_bits<float>(size) + same_bits<float>(kSubnormal)) - kSubnormal;
    }
    if (code > kLargest) code = size > 0x7F800000 ? kNan : kOverflow;
    return code | (bits >> 31) << (E + M);
  }

  static SERVEFIT_ANYWHERE float decode(std::uint32_t bits) {
    const std::uint32_t code = bits & ((1U << (E + M)) - 1);
    auto size = same_bits<float>((code << kShift) + kRebias);
    if (code < (1U << M)) size = same_bits<float>(kSubnormal + code) - same_bits<float>(kSubnormal);
    if (code > kLargest) size = same_bits<float>(code == kOverflow ? 0x7F800000U : 0x7FC00000U);
    return code == bits ? size : -size;
  }
};
using Fp16 = SmallFloat<5, 10, 0x7BFF, 0x7C00, 0x7E00>;
using Fp8 = SmallFloat<4, 3, 0x7E, 0x7E, 0x7F>;
using Fp4 = SmallFloat<2, 1, 7, 7, 7>;

/// To nearest, ties to even, within -limit to limit.
SERVEFIT_ANYWHERE std::int32_t to_whole(double value, double limit) {
  constexpr double kRounder = 6755399441055744.0;  // 1.5 x 2^52
  const double bounded = value > -limit ? (value < limit ? value : limit) : -limit;
  return static_cast<std::int32_t>((bounded + kRounder) - kRounder);
}

/// The bits of the nearest value of the type. The integers, fp8 and nvfp4 saturate.
SERVEFIT_ANYWHERE std::uint64_t encode(Type type, double value) {
  const auto single = static_cast<float>(value);
  switch (type) {
    case Type::fp64: return same_bits<std::uint64_t>(value);
    case Type::bf16: return to_bf16(single);
    case Type::fp16: return Fp16::encode(single);
    case Type::fp8: return Fp8::encode(single);
    case Type::nvfp4: return Fp4::encode(single);
    case Type::int8: return static_cast<std::uint8_t>(to_whole(value, 127));
    case Type::int32: return static_cast<std::uint32_t>(to_whole(value, 2147483647));
    default: return same_bits<std::uint32_t>(single);
  }
}

SERVEFIT_ANYWHERE double decode(Type type, std::uint64_t bits) {
  const auto low = static_cast<std::uint32_t>(bits);
  switch (type) {
    case Type::fp64: return same_bits<double>(bits);
    case Type::bf16: return from_bf16(static_cast<std::uint16_t>(low));
    case Type::fp16: return Fp16::decode(low);
    case Type::fp8: return Fp8::decode(low);
    case Type::nvfp4: return Fp4::decode(low);
    case Type::int8: return static_cast<std::int8_t>(low);
    case Type::int32: return static_cast<std::int32_t>(low);
    default: return same_bits<float>(low);
  }
}

/// Element `index` of an array, as its bits.
SERVEFIT_ANYWHERE std::uint64_t bits_at(Type type, const void* data, std::int64_t index) {
  switch (bits_of(type)) {
    case 64: return static_cast<const std::uint64_t*>(data)[index];
    case 32: return static_cast<const std::uint32_t*>(data)[index];
    case 16: return static_cast<const std::uint16_t*>(data)[index];
    case 8: return static_cast<const std::uint8_t*>(data)[index];
    default: return (static_cast<const std::uint8_t*>(data)[index / 2] >> (index % 2 * 4)) & 15;
  }
}

/// Two threads must not set the two halves of one nvfp4 byte.
SERVEFIT_ANYWHERE void set_bits(Type type, void* data, std::int64_t index, std::uint64_t bits) {
  auto* bytes = static_cast<std::uint8_t*>(data);
  switch (bits_of(type)) {
    case 64: static_cast<std::uint64_t*>(data)[index] = bits; break;
    case 32: static_cast<std::uint32_t*>(data)[index] = static_cast<std::uint32_t>(bits); break;
    case 16: static_cast<std::uint16_t*>(data)[index] = static_cast<std::uint16_t>(bits); break;
    case 8: bytes[index] = static_cast<std::uint8_t>(bits); break;
    default:
      bytes[index / 2] = static_cast<std::uint8_t>(index % 2 == 0 ? (bytes[index / 2] & 0xF0) | bits
                                                                  : (bytes[index / 2] & 0x0F) | bits << 4);
  }
}

/// Whether two elements differ in any bit, or are not finite.
SERVEFIT_ANYWHERE bool is_mismatch(Type type, std::uint64_t a, std::uint64_t b) {
  switch (type) {
    case Type::fp64: return a != b || (~a & 0x7FF0000000000000) == 0;
    case Type::fp32:
    case Type::tf32: return a != b || (~a & 0x7F800000) == 0;
    case Type::bf16: return a != b || (~a & 0x7F80) == 0;
    case Type::fp16: return a != b || (~a & 0x7C00) == 0;
    case Type::fp8: return a != b || (~a & 0x7F) == 0;
    default: return a != b;
  }
}

/// Uniform values in [-scale, scale), times 127 for int8 and 6 for nvfp4. For int32 every bit is random,
/// which suits a memory test. A scale of 0 gives zeros in every type.
struct Pattern {
  std::uint64_t seed = 0;
  float scale = 1;
  bool inverted = false;  ///< flips every bit of an int32, and the sign of other types
};

SERVEFIT_ANYWHERE std::uint64_t pattern_bits(Type type, Pattern pattern, std::int64_t index) {
  // MurmurHash3's finaliser, over a counter that holds the seed and all of the index.
  const auto wide = static_cast<std::uint64_t>(index) + (pattern.seed + 1) * 0x9E3779B97F4A7C15;
  auto hash = static_cast<std::uint32_t>(wide) + static_cast<std::uint32_t>(wide >> 32) * 0x9E3779B1;
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6B;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35;
  hash = pattern.scale == 0 ? 0 : hash ^ (hash >> 16);
  if (type == Type::int32) return pattern.inverted ? ~hash : hash;
  const float range = type == Type::int8 ? 127 : type == Type::nvfp4 ? 6 : 1;
  const float value =
      static_cast<float>(static_cast<std::int32_t>(hash) >> 8) * (pattern.scale * range / 8388608);
  return encode(type, pattern.inverted ? -value : value);
}

/// The value that Tensors::fill leaves in element `index`.
SERVEFIT_ANYWHERE double pattern_value(Type type, Pattern pattern, std::int64_t index) {
  return decode(type, pattern_bits(type, pattern, index));
}

}  // namespace servefit::exec
