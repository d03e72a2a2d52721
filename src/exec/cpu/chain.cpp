// Elementwise chains. A tile stays in registers from its load, through every link, to its store.
//
// A word holds two bf16 values, which a shift and a mask turn into floats. That parts the even elements from
// the odd ones, which does no harm here, and the store joins them again.
#include "exec/cpu/kernels.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace servefit::exec::cpu {
namespace {

constexpr int kVectors = 8;
constexpr std::int64_t kTile = kVectors * 8;
constexpr std::int64_t kPrefetchBytes = 256;
/// Larger results would not stay in the cache, so they are written past it, which saves reading their lines.
constexpr std::int64_t kStreamBytes = 32 << 20;

#define EACH_VECTOR _Pragma("GCC unroll 8") for (int v = 0; v < kVectors; ++v)

Words words_of(Floats x) { return reinterpret_cast<Words>(x); }
Floats floats_of(Words x) { return reinterpret_cast<Floats>(x); }

/// e^-x = 2^n e^r with |r| <= ln(2)/2, and e^r by as much of its series as the type needs.
template <bool kBf16>
Floats silu_of(Floats x) {
  constexpr float kRounder = 12582912;  // 1.5 x 2^23
  const Floats least = Floats{} - 80;
  const Floats most = Floats{} + 30;
  x = least > x ? least : x;
  const Floats bounded = x < most ? x : most;
  const Floats shifted = kRounder - bounded * 1.44269504F;
  const Floats n = shifted - kRounder;
  Floats r = n * (kBf16 ? -0.693147181F : -0.693359375F) - bounded;
  Floats tail = Floats{} + 1.F / 24;
  if constexpr (!kBf16) {
    r += n * 2.12194440e-4F;
    tail += r * (1.F / 120 + r * (1.F / 720));
  }
  const Floats series = 1 + r * (1 + r * (0.5F + r * (1.F / 6 + r * tail)));
  return x / (1 + floats_of(words_of(series) + (words_of(shifted) << 23)));
}

/// A NaN needs no care: one that comes of bf16 inputs has nothing in its low half.
template <bool kBf16>
Floats rounded_to(Floats x) {
  if constexpr (!kBf16) return x;
  const Words bits = words_of(x);
  return floats_of((bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000);
}

template <bool kBf16>
Floats vector_at(const char* tile, int v) {
  const char* address = tile + sizeof(Words) * (kBf16 ? v / 2 : v);
  if (v % (kBf16 ? 4 : 2) == 0) __builtin_prefetch(address + kPrefetchBytes);
  Words bits;
  std::memcpy(&bits, address, sizeof bits);
  return floats_of(!kBf16 ? bits : v % 2 == 0 ? bits << 16 : bits & 0xFFFF0000);
}

void put_vector(char* to, Words bits, [[maybe_unused]] bool streams) {
#ifdef __x86_64__
  if (streams) {
    const Floats x = floats_of(bits);
    _mm_stream_ps(reinterpret_cast<float*>(to), __builtin_shufflevector(x, x, 0, 1, 2, 3));
    _mm_stream_ps(reinterpret_cast<float*>(to) + 4, __builtin_shufflevector(x, x, 4, 5, 6, 7));
    return;
  }
#endif
  std::memcpy(to, &bits, sizeof bits);
}

template <bool kBf16>
void chain_tile(const Call& call, std::int64_t offset, bool streams) {
  const auto find = [offset](const void* data) { return static_cast<const char*>(data) + offset; };
  char* out = static_cast<char*>(call.output.data) + offset;
  Floats x[kVectors];
  const char* first = find(call.inputs[0].data);
  EACH_VECTOR x[v] = vector_at<kBf16>(first, v);
  for (const Link& link : call.chain) {
    const bool adds = link.operation == Operation::add;
    if (link.operation == Operation::silu) {
#pragma GCC unroll 8
      for (Floats& each : x) each = rounded_to<kBf16>(silu_of<kBf16>(each));
    } else if (link.other == nullptr) {
#pragma GCC unroll 8
      for (Floats& each : x) each = rounded_to<kBf16>(adds ? each + each : each * each);
    } else if (const char* other = find(link.other); adds) {
      EACH_VECTOR x[v] = rounded_to<kBf16>(x[v] + vector_at<kBf16>(other, v));
    } else {
      EACH_VECTOR x[v] = rounded_to<kBf16>(x[v] * vector_at<kBf16>(other, v));
    }
  }
  EACH_VECTOR {
    if (!kBf16) put_vector(out + v * sizeof(Words), words_of(x[v]), streams);
    if (kBf16 && v % 2 == 0)
      put_vector(out + v / 2 * sizeof(Words), words_of(x[v]) >> 16 | words_of(x[v | 1]), streams);
  }
}

/// For the elements after the last whole tile.
template <bool kBf16>
void chain_element(const Call& call, std::int64_t at) {
  constexpr Type kType = kBf16 ? Type::bf16 : Type::fp32;
  const auto read = [&](const void* data) {
    return static_cast<float>(decode(kType, bits_at(kType, data, at)));
  };
  float x = read(call.inputs[0].data);
  for (const Link& link : call.chain) {
    if (link.operation == Operation::silu) {
      x = silu_of<kBf16>(Floats{x})[0];
    } else {
      const float other = link.other == nullptr ? x : read(link.other);
      x = link.operation == Operation::add ? x + other : x * other;
    }
    if (kBf16) x = from_bf16(to_bf16(x));
  }
  set_bits(kType, call.output.data, at, encode(kType, x));
}

template <bool kBf16>
void chain_tiles(const Call& call, std::int64_t begin, std::int64_t end, bool streams) {
  for (; begin + kTile <= end; begin += kTile) chain_tile<kBf16>(call, begin * (kBf16 ? 2 : 4), streams);
  for (; begin < end; ++begin) chain_element<kBf16>(call, begin);
#ifdef __x86_64__
  if (streams) _mm_sfence();
#endif
}

SERVEFIT_VECTORISED void chain_range(const Call& call, std::int64_t begin, std::int64_t end, bool streams) {
  if (call.output.spec.type == Type::bf16) return chain_tiles<true>(call, begin, end, streams);
  chain_tiles<false>(call, begin, end, streams);
}

}  // namespace

Kernel chain_kernel(const Call& call) {
  const void* out = call.output.data;
  const bool in_place = out == call.inputs[0].data || std::ranges::count(call.chain, out, &Link::other) > 0;
  const bool streams = !in_place && call.output.spec.bytes() >= kStreamBytes;
  return [call, streams, count = call.output.spec.elements()] {
    split_range(count, kGrain,
                [&](std::int64_t begin, std::int64_t end, int) { chain_range(call, begin, end, streams); });
  };
}

}  // namespace servefit::exec::cpu
