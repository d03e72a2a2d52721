#pragma once

#include <cstdint>
#include <string_view>

namespace servefit {

enum class Dtype : std::uint8_t { fp32, bf16, fp16, fp8, int8, int4, nvfp4, mxfp4 };
inline constexpr int kDtypeCount = 8;

/// Stored size of one element. The 4-bit floats include the block scale that is part of their format.
constexpr double bytes_per_element(Dtype type) {
  switch (type) {
    case Dtype::fp32: return 4;
    case Dtype::bf16:
    case Dtype::fp16: return 2;
    case Dtype::fp8:
    case Dtype::int8: return 1;
    case Dtype::int4: return 0.5;
    case Dtype::nvfp4: return 0.5 + 1.0 / 16;
    case Dtype::mxfp4: return 0.5 + 1.0 / 32;
  }
  return 0;
}

/// How an 8-bit matrix product finds its scales. It selects the kernel, not the size.
enum class Scaling : std::uint8_t { dynamic, fixed, block };

/// The formats of one matrix product.
struct Precision {
  Dtype weights = Dtype::bf16;
  Dtype activations = Dtype::bf16;
  Scaling scaling = Scaling::dynamic;
  friend bool operator==(const Precision&, const Precision&) = default;
};

std::string_view name_of(Dtype type);

/// Takes our names and the usual long ones ("bfloat16", "fp8_e4m3"). Throws InputError.
Dtype parse_dtype(std::string_view text);

}  // namespace servefit
