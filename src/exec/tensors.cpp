#include "exec/tensors.h"

#include <fmt/core.h>

#include <utility>

#include "base/text.h"
#include "base/wording.h"

namespace servefit::exec {
namespace {

constexpr std::string_view kTypeNames[kTypeCount] = {"fp64", "fp32", "tf32",  "bf16", "fp16",
                                                     "fp8",  "int8", "int32", "nvfp4"};

void require_size(std::string_view name, const Spec& spec, std::int64_t has, std::size_t given,
                  std::string_view unit) {
  if (static_cast<std::size_t>(has) == given) return;
  throw InputError(
      fmt::format("tensor {} is {}, which is {} {}, not {}", quote(name), describe(spec), has, unit, given));
}

}  // namespace

std::string_view name_of(Type type) { return kTypeNames[static_cast<int>(type)]; }

Type parse_type(std::string_view name) { return static_cast<Type>(choose("type", name, kTypeNames)); }

std::string describe(const Spec& spec) {
  std::string sizes;
  for (const std::int64_t size : spec.shape) add_part(sizes, ", ", std::to_string(size));
  return fmt::format("{} [{}]", name_of(spec.type), sizes);
}

void check_spec(const Spec& spec) {
  if (spec.shape.empty() || spec.shape.size() > kMaxDimensions) {
    throw InputError(
        fmt::format("a shape has 1 to {} dimensions, not {}", kMaxDimensions, spec.shape.size()));
  }
  std::int64_t room = kMaxElements;
  for (const std::int64_t size : spec.shape) {
    if (size < 1) throw InputError(fmt::format("{} has a dimension below 1", describe(spec)));
    room /= size;
  }
  if (room == 0) throw InputError(fmt::format("{} has more than 2^40 elements", describe(spec)));
  if (spec.type == Type::nvfp4 && spec.columns() % 2 != 0) {
    throw InputError(fmt::format("{} needs an even last dimension, as a byte holds two", describe(spec)));
  }
}

Memory allocate_memory(const std::shared_ptr<Backend>& backend, std::int64_t bytes,
                       std::string_view purpose) {
  void* data = backend->allocate(bytes);
  if (data == nullptr) {
    throw OutOfMemory(fmt::format("out of memory on {}: {} needs {}, and {} is free", backend->info().name,
                                  purpose, format_bytes(Bytes(bytes)),
                                  format_bytes(Bytes(backend->free_bytes()))));
  }
  return {data, [owner = backend](void* held) mutable { std::exchange(owner, nullptr)->release(held); }};
}

void Tensors::allocate(std::string_view name, Spec spec) {
  if (find(name) != nullptr)
    throw InputError(fmt::format("tensor {} exists already; free it first", quote(name)));
  check_spec(spec);
  Memory memory = allocate_memory(backend_, spec.bytes(), "tensor " + quote(name));
  tensors_.emplace(name, Tensor{std::move(spec), std::move(memory)});
}

void Tensors::free(std::string_view name) {
  at(name);
  last_freed_ = name;
  tensors_.erase(last_freed_);
}

const Tensors::Tensor* Tensors::find(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found == tensors_.end() ? nullptr : &found->second;
}

const Tensors::Tensor& Tensors::at(std::string_view name) const {
  if (const Tensor* tensor = find(name)) return *tensor;
  if (name == last_freed_) throw InputError(fmt::format("tensor {} was already freed", quote(name)));
  if (tensors_.empty()) throw InputError(fmt::format("unknown tensor {}; none is allocated", quote(name)));
  std::vector<std::string_view> known;
  known.reserve(tensors_.size());
  for (const auto& entry : tensors_) known.emplace_back(entry.first);
  throw InputError(unknown_name("tensor", name, known));
}

void Tensors::copy_in(std::string_view name, std::span<const std::byte> bytes) {
  const Tensor& tensor = at(name);
  require_size(name, tensor.spec, tensor.spec.bytes(), bytes.size(), "bytes");
  backend_->copy_in(tensor.memory.get(), bytes.data(), tensor.spec.bytes());
}

void Tensors::copy_out(std::string_view name, std::span<std::byte> bytes) const {
  const Tensor& tensor = at(name);
  require_size(name, tensor.spec, tensor.spec.bytes(), bytes.size(), "bytes");
  backend_->copy_out(bytes.data(), tensor.memory.get(), tensor.spec.bytes());
}

void Tensors::write(std::string_view name, std::span<const double> values) {
  const Spec& spec = at(name).spec;
  require_size(name, spec, spec.elements(), values.size(), "values");
  std::vector<std::byte> bytes(spec.bytes());
  for (std::size_t i = 0; i < values.size(); ++i)
    set_bits(spec.type, bytes.data(), i, encode(spec.type, values[i]));
  copy_in(name, bytes);
}

std::vector<double> Tensors::read(std::string_view name, std::int64_t first, std::int64_t count) const {
  const auto& [spec, memory] = at(name);
  if (first < 0 || first > spec.elements() || count > spec.elements() - first) {
    throw InputError(fmt::format("tensor {} is {}, so it lacks {} values from {} on", quote(name),
                                 describe(spec), count, first));
  }
  if (count < 0) count = spec.elements() - first;
  const int bits = bits_of(spec.type);
  const std::int64_t skipped = bits == 4 ? first % 2 : 0;
  std::vector<std::byte> bytes(((skipped + count) * bits + 7) / 8);
  if (count > 0)
    backend_->copy_out(bytes.data(), static_cast<std::byte*>(memory.get()) + first * bits / 8, bytes.size());
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i)
    values[i] = decode(spec.type, bits_at(spec.type, bytes.data(), skipped + i));
  return values;
}

void Tensors::fill(std::string_view name, Pattern pattern) {
  const Tensor& tensor = at(name);
  backend_->fill({tensor.memory.get(), tensor.spec}, pattern);
}

std::uint64_t Tensors::mismatches(std::string_view name, std::string_view expected) const {
  const Tensor& a = at(name);
  const Tensor& b = at(expected);
  if (a.spec != b.spec) {
    throw InputError(fmt::format("cannot compare {}, {}, with {}, {}", quote(name), describe(a.spec),
                                 quote(expected), describe(b.spec)));
  }
  return backend_->mismatches({a.memory.get(), a.spec}, b.memory.get(), {});
}

std::uint64_t Tensors::mismatches(std::string_view name, Pattern expected) const {
  const Tensor& tensor = at(name);
  return backend_->mismatches({tensor.memory.get(), tensor.spec}, nullptr, expected);
}

}  // namespace servefit::exec
