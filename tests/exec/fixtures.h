#pragma once

#include "exec/backend.h"
#include "exec/executor.h"
#include "support/support.h"

namespace servefit::exec {

using Values = std::vector<double>;

/// Runs each test on the back end that is its parameter. Without a GPU the CUDA tests are skipped, unless
/// $SERVEFIT_REQUIRE_GPU is set.
class OnBackend : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      tensors = std::make_unique<Tensors>(open_backend(GetParam()));
    } catch (const Unavailable& error) {
      if (!on_gpu() || environment("SERVEFIT_REQUIRE_GPU")) throw;
      GTEST_SKIP() << error.what();
    }
  }

  static bool on_gpu() { return GetParam() == std::string_view("cuda"); }

  /// Allocates or replaces a tensor of random values, and returns them.
  Values random(const std::string& name, const Spec& spec, float scale = 1) {
    if (tensors->find(name) != nullptr) tensors->free(name);
    tensors->allocate(name, spec);
    tensors->fill(name, {.seed = ++seed_, .scale = scale});
    return tensors->read(name);
  }

  std::unique_ptr<Tensors> tensors;

 private:
  std::uint64_t seed_ = 0;
};

#define ON_BOTH_BACKENDS(suite)                                       \
  INSTANTIATE_TEST_SUITE_P(, suite, ::testing::Values("cpu", "cuda"), \
                           [](const auto& on) { return std::string(on.param); })

}  // namespace servefit::exec
