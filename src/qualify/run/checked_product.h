// A matrix product whose every result is checked.
//
// The first result is sampled against the host's arithmetic. A unit that is always wrong in the same way
// would slip between the samples, so all of it must also agree with the product of the swapped inputs, which
// is its transpose and gives each element to another unit. Each later result must match the first bit for
// bit, in an output that was overwritten first. A check moves the output three times, so it costs (3 x output
// bytes / bandwidth) / (2 K / rate) of the product: at K = 4096, a sixth of a bf16 one on an H100. So the
// shape is deep: M = N = size, and K is 256 x size / the bits of an input. That makes it about 1% for bf16
// and 2% for int8, and every input the same number of bytes.
#pragma once

#include "exec/executor.h"
#include "qualify/record.h"

namespace servefit::qualify {

class CheckedProduct {
 public:
  static std::int64_t bytes_needed(exec::Type type, int size);

  CheckedProduct(const std::shared_ptr<exec::Backend>& backend, std::string_view precision, exec::Type type,
                 int size);

  /// Its shape and types, with nothing done yet.
  const Load& blank() const { return blank_; }
  /// Runs and checks one product. `tally` counts it only if it wrote its output.
  void run(Load& tally);

 private:
  /// Loads and runs that product, and returns its result.
  std::vector<std::byte> compute(const char* left, const char* right);
  double sampled_mismatches() const;
  double transposed_mismatches(const std::vector<std::byte>& first,
                               const std::vector<std::byte>& swapped) const;

  exec::Type type_;
  exec::Tensors tensors_;
  exec::Executor executor_;
  Load blank_;
  double first_mismatches_ = 0;
};

}  // namespace servefit::qualify
