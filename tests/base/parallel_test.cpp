#include "base/parallel.h"

#include "base/error.h"
#include "support/support.h"

namespace servefit {
namespace {

TEST(Parallel, VisitsEachIndexOnceAlsoWhenNested) {
  std::vector<int> visits(1000);
  parallel_for(10, [&](std::size_t i) { parallel_for(100, [&](std::size_t j) { ++visits[i * 100 + j]; }); });
  parallel_for(0, [&](std::size_t i) { ++visits[i]; });
  EXPECT_EQ(visits, std::vector<int>(1000, 1));
}

TEST(Parallel, RethrowsTheLowestFailure) {
  const auto fail_from_37 = [](std::size_t i) {
    if (i >= 37) throw InputError(std::to_string(i));
  };
  for (int round = 0; round < 20; ++round) {
    EXPECT_EQ(test::error_of([&] { parallel_for(5000, fail_from_37); }), "37");
  }
}

}  // namespace
}  // namespace servefit
