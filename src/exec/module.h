// The interface between the program and a back end's module, a shared library that is loaded at run time.
// Everything here is inline, so a module needs no symbol of the program's. It reports a failure by throwing
// Unavailable, and exports one function:
//
//   extern "C" servefit::exec::Module* servefit_module_1();
//
// The number is this interface's version: raise it with any change to a type below.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"
#include "exec/number.h"

namespace servefit::exec {

inline constexpr const char* kModuleEntry = "servefit_module_1";

/// A dense, row-major tensor's type and dimensions.
struct Spec {
  Type type = Type::fp32;
  std::vector<std::int64_t> shape;

  std::int64_t elements() const {
    std::int64_t count = 1;
    for (const std::int64_t size : shape) count *= size;
    return count;
  }
  std::int64_t bytes() const { return (elements() * bits_of(type) + 7) / 8; }
  /// The tensor as a matrix: its last dimension, and all the others.
  std::int64_t columns() const { return shape.back(); }
  std::int64_t rows() const { return elements() / columns(); }
  bool operator==(const Spec&) const = default;
};

/// Inputs, in order, and the result. Unless said otherwise the type is fp32, bf16 or fp16 throughout.
enum class Operation : std::uint8_t {
  add,       ///< a, b of one shape
  multiply,  ///< a, b of one shape
  silu,      ///< x
  rms_norm,  ///< x [..., d], weight [d]
  softmax,   ///< x, along its last dimension
  rope,      ///< x [sequences, tokens, heads, d]: turns element i with i + d/2
  gemm,      ///< x [..., k], weight [n, k] of any one type but int32 -> [..., n] of product_type
  /// q [sequences, queries, heads, d], k and v [sequences, length, kv_heads, d] -> [sequences, queries,
  /// heads x d]. Causal: the queries are the last tokens.
  attention,
  /// x [..., h], router logits [..., experts], gate and up [experts, 2 w, h], down [experts, h, w] -> as x
  moe,
  all_reduce,  ///< x, summed over the group's ranks
  cast,        ///< x, to the output's type
  slice,       ///< x [..., d]: each row's columns from `offset` on, as many as fill the output's shape
  insert,      ///< cache [sequences, length, ...], new [sequences, tokens, ...]: in place, at `position`
};

inline Type product_type(Type inputs) {
  if (inputs == Type::int8) return Type::int32;
  if (inputs == Type::tf32) return Type::fp32;
  return inputs == Type::fp8 || inputs == Type::nvfp4 ? Type::bf16 : inputs;
}

struct Attributes {
  double epsilon = 1e-6;      ///< rms_norm
  double theta = 10000;       ///< rope
  std::int64_t position = 0;  ///< rope and insert: of the first token
  std::int64_t offset = 0;    ///< slice
  int top_k = 1;              ///< moe
};

/// A tensor in device memory, aligned to 256 bytes.
struct Operand {
  void* data = nullptr;
  Spec spec;
};

/// One step of an elementwise chain: value = value + other, value x other, or silu(value), rounded to the
/// tensor's type. A null `other` stands for the value itself.
struct Link {
  Operation operation = Operation::add;
  const void* other = nullptr;
};

/// A checked instruction with its memory resolved. For add, multiply and silu, `inputs` is the one tensor
/// that starts the chain and `chain` holds at least one link. The output may be the same memory as an input
/// of an elementwise chain, or as the first input of rms_norm, softmax, rope, all_reduce and insert.
struct Call {
  Operation operation = Operation::add;
  std::vector<Operand> inputs;
  Operand output;
  Attributes attributes;
  std::vector<Link> chain;
};

struct Timing {
  Seconds elapsed;
  double pace = 1;  ///< the share of its normal speed at which the device ran
};

/// Calls made ready to run. It must not outlive its back end.
class Program {
 public:
  virtual ~Program() = default;
  /// Runs all the calls `times` times, and returns when they are done.
  virtual void run(std::int64_t times) = 0;
  /// The same, timed by the device's own clock where it has one.
  virtual Timing time(std::int64_t times) {
    const auto start = std::chrono::steady_clock::now();
    run(times);
    return {Seconds{std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()}};
  }
};

struct DeviceInfo {
  std::string name;
  std::string uuid;            ///< as NVML writes it, "GPU-..."; empty for a CPU
  std::string pci_bus_id;      ///< "0000:9B:00.0"; empty for a CPU
  int compute_capability = 0;  ///< 90 for 9.0; 0 for a CPU
  int processors = 1;          ///< SMs, or the threads in use
  std::int64_t memory_bytes = 0;
  std::int64_t cache_bytes = 0;  ///< the last level
  std::string versions;          ///< of the driver and libraries, for people
};

/// One queue of work on one device, for one thread at a time. Back ends opened on the same device run
/// concurrently. Every function returns when its work is done.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual DeviceInfo info() = 0;
  virtual std::int64_t free_bytes() = 0;
  /// Why the device or its libraries lack the operation on inputs of this type; empty if they have it.
  virtual std::string refusal(Operation operation, Type type) = 0;

  /// Null if the memory is not there.
  virtual void* allocate(std::int64_t bytes) = 0;
  virtual void release(void* data) noexcept = 0;
  virtual void copy_in(void* to, const void* host, std::int64_t bytes) = 0;
  virtual void copy_out(void* host, const void* from, std::int64_t bytes) = 0;

  virtual void fill(const Operand& tensor, Pattern pattern) = 0;
  /// How many elements are an is_mismatch with those of `expected`, or with the pattern if that is null.
  virtual std::uint64_t mismatches(const Operand& tensor, const void* expected, Pattern pattern) = 0;

  /// Fixes each call's algorithm, so that the same inputs give the same bits on every run.
  virtual std::unique_ptr<Program> compile(std::span<const Call> calls) = 0;
};

class Module {
 public:
  virtual ~Module() = default;
  /// At least 1; otherwise it throws, saying whether the driver or the device is missing.
  virtual int device_count() = 0;
  /// A back end on each device. Together they are the ranks of all_reduce.
  virtual std::vector<std::unique_ptr<Backend>> open(std::span<const int> devices) = 0;
};

}  // namespace servefit::exec
