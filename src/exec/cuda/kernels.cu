// A thread handles a pack of eight elements, with 16-byte accesses where the pack is whole and aligned. The
// type is a run-time value that a whole grid shares, so its branches are cheap and each kernel is compiled
// once.
#include <cuda_runtime.h>

#include "exec/cuda/kernels.h"

namespace servefit::exec::cuda {
namespace {

using Index = std::int64_t;
constexpr int kPack = 8;
constexpr int kWarp = 32;
constexpr int kThreads = 256;
constexpr Index kMostBlocks = 1 << 20;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

#define EACH_OF_PACK _Pragma("unroll") for (int i = 0; i < kPack; ++i)
#define EACH_PAIR _Pragma("unroll") for (int i = 0; i < kPack / 2; ++i)

struct Pack {
  float v[kPack];
};

__host__ __device__ Index packs_in(Index count) { return (count + kPack - 1) / kPack; }
__device__ Index first_item() { return static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ Index all_threads() { return static_cast<Index>(gridDim.x) * blockDim.x; }

__device__ const void* address_of(Type type, const void* data, Index at) {
  return static_cast<const char*>(data) + at * (type == Type::fp32 ? 4 : 2);
}
__device__ bool is_whole(const void* address, Index left) {
  return left >= kPack && reinterpret_cast<std::uintptr_t>(address) % 16 == 0;
}

// Two values, the first in the low half. Rounding in software would make a pass over memory wait for the
// integer units, so the hardware does it where it can.
__device__ std::uint32_t bf16_pair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return to_bf16(low) | std::uint32_t{to_bf16(high)} << 16;
#endif
}

__device__ std::uint32_t fp8_pair(float low, float high) {
#if __CUDA_ARCH__ >= 890
  std::uint16_t pair;
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
  return pair;
#else
  return Fp8::encode(low) | Fp8::encode(high) << 8;
#endif
}

/// The pack at element `at`, of which `left` or more exist. The others read as zero.
__device__ __forceinline__ Pack load(Type type, const void* data, Index at, Index left) {
  const void* address = address_of(type, data, at);
  Pack pack;
  if (type == Type::fp32) {
    if (is_whole(address, left)) {
      const float4 a = static_cast<const float4*>(address)[0];
      const float4 b = static_cast<const float4*>(address)[1];
      return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
    }
    EACH_OF_PACK pack.v[i] = i < left ? static_cast<const float*>(address)[i] : 0;
    return pack;
  }
  std::uint32_t bits[kPack];
  if (is_whole(address, left)) {
    const uint4 all = *static_cast<const uint4*>(address);
    const std::uint32_t pairs[] = {all.x, all.y, all.z, all.w};
    EACH_OF_PACK bits[i] = i % 2 == 0 ? pairs[i / 2] & 0xFFFF : pairs[i / 2] >> 16;
  } else {
    EACH_OF_PACK bits[i] = i < left ? static_cast<const std::uint16_t*>(address)[i] : 0;
  }
  if (type == Type::bf16) {
    EACH_OF_PACK pack.v[i] = from_bf16(bits[i]);
  } else {
    EACH_OF_PACK pack.v[i] = Fp16::decode(bits[i]);
  }
  return pack;
}

__device__ __forceinline__ void store(Type type, void* data, Index at, Index left, const Pack& pack) {
  void* address = const_cast<void*>(address_of(type, data, at));
  const float* v = pack.v;
  if (type == Type::fp32) {
    if (is_whole(address, left)) {
      static_cast<float4*>(address)[0] = {v[0], v[1], v[2], v[3]};
      static_cast<float4*>(address)[1] = {v[4], v[5], v[6], v[7]};
    } else {
      EACH_OF_PACK if (i < left) static_cast<float*>(address)[i] = v[i];
    }
    return;
  }
  std::uint32_t pairs[kPack / 2];
  if (type == Type::bf16) {
    EACH_PAIR pairs[i] = bf16_pair(v[2 * i], v[2 * i + 1]);
  } else {
    EACH_PAIR pairs[i] = Fp16::encode(v[2 * i]) | Fp16::encode(v[2 * i + 1]) << 16;
  }
  if (is_whole(address, left)) {
    *static_cast<uint4*>(address) = {pairs[0], pairs[1], pairs[2], pairs[3]};
  } else {
    EACH_OF_PACK if (i < left) static_cast<std::uint16_t*>(address)[i] = pairs[i / 2] >> i % 2 * 16;
  }
}

__device__ float load_one(Type type, const void* data, Index at) { return load(type, data, at, 1).v[0]; }

__device__ float silu(float x) { return x < -80 ? 0 : __fdividef(x, 1 + __expf(-x)); }

/// Over a block of whole warps. Every thread calls it, and every thread gets the result.
__device__ float reduce_block(float value, bool largest) {
  __shared__ float partial[kThreads / kWarp];
  for (int step = kWarp / 2; step > 0; step /= 2) {
    const float other = __shfl_xor_sync(kAllLanes, value, step);
    value = largest ? fmaxf(value, other) : value + other;
  }
  if (threadIdx.x % kWarp == 0) partial[threadIdx.x / kWarp] = value;
  __syncthreads();
  value = partial[0];
  for (unsigned warp = 1; warp < blockDim.x / kWarp; ++warp)
    value = largest ? fmaxf(value, partial[warp]) : value + partial[warp];
  __syncthreads();
  return value;
}

__global__ void chain_kernel(ChainJob job) {
  for (Index at = first_item() * kPack; at < job.count; at += all_threads() * kPack) {
    // One load a thread at a time is too few in flight for the fastest memories.
    if (job.first.other != nullptr) {
      asm volatile("prefetch.global.L2 [%0];" ::"l"(
          __cvta_generic_to_global(address_of(job.type, job.first.other, at))));
    }
    Pack value = load(job.type, job.in, at, job.count - at);
    for (int index = 0; index < job.links; ++index) {
      ChainLink link = job.first;
      if (index > 0) {
        link = job.rest[index - 1];
        if (job.type == Type::bf16) EACH_OF_PACK value.v[i] = same_bits<float>(bf16_pair(0, value.v[i]));
        if (job.type == Type::fp16) EACH_OF_PACK value.v[i] = Fp16::decode(Fp16::encode(value.v[i]));
      }
      if (link.kind == ChainLink::Kind::silu) {
        EACH_OF_PACK value.v[i] = silu(value.v[i]);
        continue;
      }
      const Pack other = link.other == nullptr ? value : load(job.type, link.other, at, job.count - at);
      const bool adds = link.kind == ChainLink::Kind::add;
      EACH_OF_PACK value.v[i] = adds ? value.v[i] + other.v[i] : value.v[i] * other.v[i];
    }
    store(job.type, job.out, at, job.count - at, value);
  }
}

/// A block for each row. A thread writes only the packs that it read, so it works in place.
__global__ void rows_kernel(RowJob job) {
  const bool softmax = job.weight == nullptr;
  const Index first = static_cast<Index>(threadIdx.x) * kPack;
  const Index stride = static_cast<Index>(blockDim.x) * kPack;
  for (Index row = blockIdx.x; row < job.rows; row += gridDim.x) {
    const Index start = row * job.width;
    float most = -3.4e38F;
    if (softmax) {
      for (Index at = first; at < job.width; at += stride) {
        const Pack x = load(job.type, job.in, start + at, job.width - at);
        EACH_OF_PACK if (at + i < job.width) most = fmaxf(most, x.v[i]);
      }
      most = reduce_block(most, true);
    }
    float sum = 0;
    for (Index at = first; at < job.width; at += stride) {
      const Pack x = load(job.type, job.in, start + at, job.width - at);
      EACH_OF_PACK if (at + i < job.width) sum += softmax ? __expf(x.v[i] - most) : x.v[i] * x.v[i];
    }
    sum = reduce_block(sum, false);
    const float scale = softmax ? 1 / sum : rsqrtf(sum / job.width + job.epsilon);
    for (Index at = first; at < job.width; at += stride) {
      Pack x = load(job.type, job.in, start + at, job.width - at);
      if (softmax) {
        EACH_OF_PACK x.v[i] = __expf(x.v[i] - most) * scale;
      } else {
        const Pack weight = load(job.type, job.weight, at, job.width - at);
        EACH_OF_PACK x.v[i] *= scale * weight.v[i];
      }
      store(job.type, job.out, start + at, job.width - at, x);
    }
  }
}

__global__ void rope_kernel(RopeJob job) {
  const Index packs = packs_in(job.half);
  for (Index item = first_item(); item < job.rows * packs; item += all_threads()) {
    const Index row = item / packs;
    const Index column = item % packs * kPack;
    const Index left = job.half - column;
    const Index at = row * 2 * job.half + column;
    const Index turn = row / job.heads % job.tokens * 2 * job.half + column;
    const Pack a = load(job.type, job.in, at, left);
    const Pack b = load(job.type, job.in, at + job.half, left);
    const Pack cosine = load(Type::fp32, job.turns, turn, left);
    const Pack sine = load(Type::fp32, job.turns, turn + job.half, left);
    Pack turned;
    EACH_OF_PACK turned.v[i] = a.v[i] * cosine.v[i] - b.v[i] * sine.v[i];
    store(job.type, job.out, at, left, turned);
    EACH_OF_PACK turned.v[i] = b.v[i] * cosine.v[i] + a.v[i] * sine.v[i];
    store(job.type, job.out, at + job.half, left, turned);
  }
}

__global__ void copy_kernel(CopyJob job) {
  const Index packs = packs_in(job.width);
  for (Index item = first_item(); item < job.rows * packs; item += all_threads()) {
    const Index row = item / packs;
    const Index column = item % packs * kPack;
    const Pack pack =
        load(job.type, job.in, job.in_offset + row * job.in_stride + column, job.width - column);
    store(job.type, job.out, job.out_offset + row * job.out_stride + column, job.width - column, pack);
  }
}

/// The casts around a quantised product take whole packs, and the others go through doubles.
__global__ void cast_kernel(CastJob job) {
  for (Index at = first_item() * kPack; at < job.count; at += all_threads() * kPack) {
    const bool whole = job.count - at >= kPack;
    if (whole && job.from == Type::int32 && job.to == Type::bf16) {
      Pack x = load(Type::fp32, job.in, at, kPack);
      EACH_OF_PACK x.v[i] = static_cast<float>(same_bits<std::int32_t>(x.v[i]));
      store(Type::bf16, job.out, at, kPack, x);
    } else if (whole && job.from == Type::bf16 && bits_of(job.to) <= 8) {
      const Pack x = load(Type::bf16, job.in, at, kPack);
      std::uint64_t bits = 0;
      if (job.to == Type::nvfp4) {
        EACH_OF_PACK bits |= Fp4::encode(x.v[i]) << 4 * i;
        static_cast<std::uint32_t*>(job.out)[at / kPack] = static_cast<std::uint32_t>(bits);
        continue;
      }
      if (job.to == Type::fp8) {
        EACH_PAIR bits |= std::uint64_t{fp8_pair(x.v[2 * i], x.v[2 * i + 1])} << 16 * i;
      } else {
        EACH_OF_PACK bits |=
            static_cast<std::uint64_t>(__float2int_rn(fminf(fmaxf(x.v[i], -127), 127)) & 0xFF) << 8 * i;
      }
      static_cast<std::uint64_t*>(job.out)[at / kPack] = bits;
    } else {
#pragma unroll 1
      for (Index i = at; i < at + kPack && i < job.count; ++i) {
        set_bits(job.to, job.out, i, encode(job.to, decode(job.from, bits_at(job.from, job.in, i))));
      }
    }
  }
}

__global__ void fill_kernel(PatternJob job) {
  const int each = job.type == Type::nvfp4 ? 2 : 1;
  for (Index at = first_item() * each; at < job.count; at += all_threads() * each) {
#pragma unroll 1
    for (Index i = at; i < at + each; ++i)
      set_bits(job.type, job.data, i, pattern_bits(job.type, job.pattern, i));
  }
}

__global__ void compare_kernel(PatternJob job) {
  unsigned long long found = 0;
  for (Index at = first_item(); at < job.count; at += all_threads()) {
    const std::uint64_t wanted = job.expected != nullptr ? bits_at(job.type, job.expected, at)
                                                         : pattern_bits(job.type, job.pattern, at);
    found += is_mismatch(job.type, bits_at(job.type, job.data, at), wanted);
  }
  if (found > 0) atomicAdd(job.found, found);
}

/// A warp for each token. A key orders experts by logit and then by lower index, and is never zero.
__global__ void route_kernel(MoeJob job) {
  for (Index token = blockIdx.x; token < job.tokens; token += gridDim.x) {
    MoeJob::Pick* picks = job.picks + token * job.top_k;
    unsigned long long previous = ~0ULL;
    float most = 0;
    float sum = 0;
    for (int rank = 0; rank < job.top_k; ++rank) {
      unsigned long long best = 0;
      for (int expert = threadIdx.x; expert < job.experts; expert += kWarp) {
        const auto bits =
            same_bits<std::uint32_t>(load_one(job.type, job.logits, token * job.experts + expert));
        const unsigned long long order = (bits >> 31) != 0 ? ~bits : bits | 0x80000000;
        const unsigned long long key = order << 32 | static_cast<unsigned>(job.experts - expert);
        if (key < previous && key > best) best = key;
      }
      for (int step = kWarp / 2; step > 0; step /= 2) {
        const unsigned long long other = __shfl_xor_sync(kAllLanes, best, step);
        if (other > best) best = other;
      }
      previous = best;
      const int expert = job.experts - static_cast<int>(best & 0xFFFFFFFF);
      const float logit = load_one(job.type, job.logits, token * job.experts + expert);
      if (rank == 0) most = logit;
      const float share = __expf(logit - most);
      sum += share;
      if (threadIdx.x == static_cast<unsigned>(rank % kWarp)) picks[rank] = {expert, 0, share};
    }
    for (int rank = threadIdx.x; rank < job.top_k; rank += kWarp) {
      picks[rank].share /= sum;
      picks[rank].place = atomicAdd(job.loads + picks[rank].expert, 1);
    }
  }
}

/// One block gives each expert its tiles. Tiles left over multiply stale rows with the first expert.
__global__ void tile_kernel(MoeJob job) {
  const Index tile_rows = job.tile_rows;
  for (int tile = threadIdx.x; tile < job.tiles; tile += blockDim.x) {
    job.pointers[tile] = job.up;
    job.pointers[job.tiles + tile] = address_of(job.type, job.rows, tile * tile_rows * job.hidden);
    job.pointers[2 * job.tiles + tile] = address_of(job.type, job.wide, tile * tile_rows * 2 * job.width);
    job.pointers[3 * job.tiles + tile] = job.down;
    job.pointers[4 * job.tiles + tile] = address_of(job.type, job.gated, tile * tile_rows * job.width);
  }
  __syncthreads();
  const int shift = __ffs(job.tile_rows) - 1;
  for (int expert = threadIdx.x; expert < job.experts; expert += blockDim.x) {
    int tile = 0;
    for (int before = 0; before < expert; ++before) tile += (job.loads[before] + job.tile_rows - 1) >> shift;
    job.first_rows[expert] = tile * job.tile_rows;
    for (int left = job.loads[expert]; left > 0; left -= job.tile_rows, ++tile) {
      job.pointers[tile] = address_of(job.type, job.up, expert * 2 * job.width * job.hidden);
      job.pointers[3 * job.tiles + tile] = address_of(job.type, job.down, expert * job.width * job.hidden);
    }
  }
  __syncthreads();
  for (int expert = threadIdx.x; expert < job.experts; expert += blockDim.x) job.loads[expert] = 0;
}

__device__ Index row_of(const MoeJob& job, const MoeJob::Pick& pick) {
  return job.first_rows[pick.expert] + pick.place;
}

__global__ void gather_kernel(MoeJob job) {
  const Index packs = packs_in(job.hidden);
  for (Index item = first_item(); item < job.tokens * job.top_k * packs; item += all_threads()) {
    const Index pick = item / packs;
    const Index column = item % packs * kPack;
    const Pack pack = load(job.type, job.in, pick / job.top_k * job.hidden + column, job.hidden - column);
    store(job.type, job.rows, row_of(job, job.picks[pick]) * job.hidden + column, job.hidden - column, pack);
  }
}

__global__ void gate_kernel(MoeJob job) {
  const Index packs = packs_in(job.width);
  for (Index item = first_item(); item < job.tokens * job.top_k * packs; item += all_threads()) {
    const Index row = row_of(job, job.picks[item / packs]);
    const Index column = item % packs * kPack;
    Pack gate = load(job.type, job.wide, row * 2 * job.width + column, job.width - column);
    const Pack up = load(job.type, job.wide, (row * 2 + 1) * job.width + column, job.width - column);
    EACH_OF_PACK gate.v[i] = silu(gate.v[i]) * up.v[i];
    store(job.type, job.gated, row * job.width + column, job.width - column, gate);
  }
}

__global__ void combine_kernel(MoeJob job) {
  const Index packs = packs_in(job.hidden);
  for (Index item = first_item(); item < job.tokens * packs; item += all_threads()) {
    const Index token = item / packs;
    const Index column = item % packs * kPack;
    Pack sum = {};
    for (int rank = 0; rank < job.top_k; ++rank) {
      const MoeJob::Pick pick = job.picks[token * job.top_k + rank];
      const Pack part =
          load(job.type, job.rows, row_of(job, pick) * job.hidden + column, job.hidden - column);
      EACH_OF_PACK sum.v[i] += pick.share * part.v[i];
    }
    store(job.type, job.out, token * job.hidden + column, job.hidden - column, sum);
  }
}

__device__ unsigned long long nanoseconds() {
  unsigned long long now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// Starts on a tick of the timer, whose steps can be a microsecond.
__global__ void clock_kernel(float* gigahertz) {
  const unsigned long long before = nanoseconds();
  unsigned long long start = before;
  while (start == before) start = nanoseconds();
  const long long cycles = clock64();
  unsigned long long now = start;
  while (now - start < 100000) now = nanoseconds();
  *gigahertz = static_cast<float>(clock64() - cycles) / static_cast<float>(now - start);
}

template <class Job>
cudaError_t launch_grid(void (*kernel)(Job), Job job, Index blocks, int threads, cudaStream_t stream) {
  void* arguments[] = {&job};
  const auto grid = static_cast<unsigned>(blocks < kMostBlocks ? blocks : kMostBlocks);
  return cudaLaunchKernel(kernel, dim3(grid), dim3(threads), arguments, 0, stream);
}

int threads_for(Index items) {
  return items < kThreads ? static_cast<int>(items + kWarp - 1) / kWarp * kWarp : kThreads;
}

template <class Job>
cudaError_t launch_items(void (*kernel)(Job), const Job& job, Index items, cudaStream_t stream) {
  return launch_grid(kernel, job, (items + kThreads - 1) / kThreads, threads_for(items), stream);
}

}  // namespace

cudaError_t launch_chain(const ChainJob& job, cudaStream_t stream) {
  return launch_items(chain_kernel, job, packs_in(job.count), stream);
}

cudaError_t launch_rows(const RowJob& job, cudaStream_t stream) {
  return launch_grid(rows_kernel, job, job.rows, threads_for(packs_in(job.width)), stream);
}

cudaError_t launch_rope(const RopeJob& job, cudaStream_t stream) {
  return launch_items(rope_kernel, job, job.rows * packs_in(job.half), stream);
}

cudaError_t launch_copy(const CopyJob& job, cudaStream_t stream) {
  return launch_items(copy_kernel, job, job.rows * packs_in(job.width), stream);
}

cudaError_t launch_cast(const CastJob& job, cudaStream_t stream) {
  return launch_items(cast_kernel, job, packs_in(job.count), stream);
}

cudaError_t launch_pattern(const PatternJob& job, cudaStream_t stream) {
  return launch_items(job.found == nullptr ? fill_kernel : compare_kernel, job, packs_in(job.count), stream);
}

cudaError_t launch_moe_gather(const MoeJob& job, cudaStream_t stream) {
  cudaError_t status = launch_grid(route_kernel, job, job.tokens, kWarp, stream);
  if (status == cudaSuccess) status = launch_grid(tile_kernel, job, 1, kThreads, stream);
  if (status != cudaSuccess) return status;
  return launch_items(gather_kernel, job, job.tokens * job.top_k * packs_in(job.hidden), stream);
}

cudaError_t launch_moe_gate(const MoeJob& job, cudaStream_t stream) {
  return launch_items(gate_kernel, job, job.tokens * job.top_k * packs_in(job.width), stream);
}

cudaError_t launch_moe_combine(const MoeJob& job, cudaStream_t stream) {
  return launch_items(combine_kernel, job, job.tokens * packs_in(job.hidden), stream);
}

cudaError_t launch_clock_probe(float* gigahertz, cudaStream_t stream) {
  return launch_grid(clock_kernel, gigahertz, 1, 1, stream);
}

}  // namespace servefit::exec::cuda
