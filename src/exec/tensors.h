#pragma once

#include <map>
#include <string_view>

#include "exec/module.h"

namespace servefit::exec {

inline constexpr std::size_t kMaxDimensions = 8;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 40;

std::string_view name_of(Type type);
/// Throws InputError.
Type parse_type(std::string_view name);
/// "bf16 [4, 128]"
std::string describe(const Spec& spec);
/// Throws InputError unless the dimensions are positive and within the limits above.
void check_spec(const Spec& spec);

struct OutOfMemory : Unavailable {
  using Unavailable::Unavailable;
};

/// Device memory, freed with its last owner. It keeps its back end open.
using Memory = std::shared_ptr<void>;
/// Throws OutOfMemory, naming `purpose`.
Memory allocate_memory(const std::shared_ptr<Backend>& backend, std::int64_t bytes, std::string_view purpose);

/// Named tensors on one device. Misuse, such as an unknown name or a wrong size, is an InputError.
class Tensors {
 public:
  struct Tensor {
    Spec spec;
    Memory memory;
  };

  explicit Tensors(std::shared_ptr<Backend> backend) : backend_(std::move(backend)) {}

  /// The contents are undefined until written. Throws OutOfMemory.
  void allocate(std::string_view name, Spec spec);
  /// A loaded graph that uses the tensor keeps the memory until it is replaced.
  void free(std::string_view name);

  /// Null if there is none.
  const Tensor* find(std::string_view name) const;
  const Tensor& at(std::string_view name) const;
  const std::shared_ptr<Backend>& backend() const { return backend_; }

  /// The whole tensor, as it is stored.
  void copy_in(std::string_view name, std::span<const std::byte> bytes);
  void copy_out(std::string_view name, std::span<std::byte> bytes) const;
  /// The whole tensor, converted to its type.
  void write(std::string_view name, std::span<const double> values);
  /// `count` elements from `first`; by default all that follow.
  std::vector<double> read(std::string_view name, std::int64_t first = 0, std::int64_t count = -1) const;

  /// These work on the device. An element that is NaN or infinite is always a mismatch.
  void fill(std::string_view name, Pattern pattern);
  std::uint64_t mismatches(std::string_view name, std::string_view expected) const;
  std::uint64_t mismatches(std::string_view name, Pattern expected) const;

 private:
  std::shared_ptr<Backend> backend_;
  std::map<std::string, Tensor, std::less<>> tensors_;
  std::string last_freed_;
};

}  // namespace servefit::exec
