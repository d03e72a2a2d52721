#include "qualify/run/checked_product.h"

#include <algorithm>
#include <cmath>

#include "qualify/run/clock.h"

namespace servefit::qualify {
namespace {

constexpr exec::Pattern kLeftPattern{.seed = 1};
constexpr exec::Pattern kRightPattern{.seed = 2};
constexpr exec::Pattern kErased{.scale = 0};
/// The host recomputes this many rows at this many columns.
constexpr int kSampledLines = 4;

exec::Spec input_spec(exec::Type type, int size) {
  return {type, {size, std::int64_t{size} * 256 / exec::bits_of(type)}};
}

exec::Spec output_spec(exec::Type type, int size) { return {exec::product_type(type), {size, size}}; }

// As a share of the root of the summed squares of the terms, which is the typical size of a result.
double product_tolerance(exec::Type type) {
  if (type == exec::Type::int8) return 0;
  if (type == exec::Type::fp64) return 1e-9;
  return type == exec::Type::fp32 ? 1e-3 : 0.03;
}

}  // namespace

std::int64_t CheckedProduct::bytes_needed(exec::Type type, int size) {
  return 2 * (input_spec(type, size).bytes() + output_spec(type, size).bytes());
}

CheckedProduct::CheckedProduct(const std::shared_ptr<exec::Backend>& backend, std::string_view precision,
                               exec::Type type, int size)
    : type_(type),
      tensors_(backend),
      executor_(tensors_),
      blank_{std::string(precision),
             std::string(exec::name_of(type)),
             std::string(exec::name_of(exec::product_type(type))),
             size,
             size,
             static_cast<int>(input_spec(type, size).columns())} {
  for (const char* name : {"left", "right"}) tensors_.allocate(name, input_spec(type, size));
  for (const char* name : {"first", "result"}) tensors_.allocate(name, output_spec(type, size));
  tensors_.fill("left", kLeftPattern);
  tensors_.fill("right", kRightPattern);
  const std::vector<std::byte> swapped = compute("right", "left");
  const std::vector<std::byte> first = compute("left", "right");
  // Only this program is sure to repeat these bits, so they are copied rather than computed again.
  tensors_.copy_in("first", first);
  first_mismatches_ = std::max(sampled_mismatches(), transposed_mismatches(first, swapped));
}

std::vector<std::byte> CheckedProduct::compute(const char* left, const char* right) {
  tensors_.fill("result", kErased);
  executor_.load({.instructions = {{exec::Operation::gemm, {left, right}, "result"}}});
  executor_.run();
  std::vector<std::byte> bytes(output_spec(type_, blank_.m).bytes());
  tensors_.copy_out("result", bytes);
  return bytes;
}

// The two may add their terms in different orders, so each is allowed the error of a sample.
double CheckedProduct::transposed_mismatches(const std::vector<std::byte>& first,
                                             const std::vector<std::byte>& swapped) const {
  constexpr std::int64_t band = 8;  // rows at a time, for the cache
  const exec::Type output = exec::product_type(type_);
  const std::int64_t size = blank_.m;
  double squares = 0;
  for (std::int64_t at = 0; at < blank_.k; ++at)
    squares += std::pow(
        exec::pattern_value(type_, kLeftPattern, at) * exec::pattern_value(type_, kRightPattern, at), 2);
  const double typical = std::sqrt(squares);
  double wrong = 0;
  for (std::int64_t top = 0; top < size; top += band) {
    for (std::int64_t column = 0; column < size; ++column) {
      for (std::int64_t row = top; row < top + band; ++row) {
        const std::uint64_t own = exec::bits_at(output, first.data(), row * size + column);
        const std::uint64_t other = exec::bits_at(output, swapped.data(), column * size + row);
        if (own == other) continue;
        const double a = exec::decode(output, own);
        const double b = exec::decode(output, other);
        if (!(std::abs(a - b) <=
              2 * product_tolerance(type_) * (typical + std::min(std::abs(a), std::abs(b)))))
          ++wrong;
      }
    }
  }
  return wrong;
}

double CheckedProduct::sampled_mismatches() const {
  const std::int64_t depth = blank_.k;
  const auto place = [&](int sample) { return std::int64_t{blank_.m - 1} * sample / (kSampledLines - 1); };
  const auto line = [&](exec::Pattern pattern, int sample) {
    std::vector<double> values(depth);
    for (std::int64_t i = 0; i < depth; ++i)
      values[i] = exec::pattern_value(type_, pattern, place(sample) * depth + i);
    return values;
  };
  std::vector<std::vector<double>> columns(kSampledLines);
  for (int j = 0; j < kSampledLines; ++j) columns[j] = line(kRightPattern, j);
  double wrong = 0;
  for (int i = 0; i < kSampledLines; ++i) {
    const std::vector<double> row = line(kLeftPattern, i);
    for (int j = 0; j < kSampledLines; ++j) {
      double sum = 0;
      double squares = 0;
      for (std::int64_t at = 0; at < depth; ++at) {
        const double term = row[at] * columns[j][at];
        sum += term;
        squares += term * term;
      }
      const double found = tensors_.read("result", place(i) * blank_.n + place(j), 1).front();
      if (!(std::abs(found - sum) <= product_tolerance(type_) * (std::sqrt(squares) + std::abs(sum))))
        ++wrong;
    }
  }
  return wrong;
}

void CheckedProduct::run(Load& tally) {
  const double start = now();
  tensors_.fill("result", kErased);
  const double launched = now();
  executor_.run();
  const double computed = now();
  const auto wrong = static_cast<double>(tensors_.mismatches("result", "first"));
  const bool suspect = wrong > 0 || first_mismatches_ > 0;
  if (!suspect || tensors_.mismatches("result", kErased) > 0) ++tally.count;
  // A wrong first result is wrong again each time that it is matched.
  tally.mismatches += wrong > 0 ? wrong : first_mismatches_;
  const double end = now();
  tally.seconds += end - start;
  tally.check_seconds += (launched - start) + (end - computed);
}

}  // namespace servefit::qualify
