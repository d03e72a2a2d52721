#include "sim/min_tree.h"

#include <algorithm>

#include "stats/random.h"
#include "support/support.h"

namespace servefit::test {
namespace {

TEST(MinTree, FindsTheFirstOfTheLeast) {
  Random random(5);
  for (const std::size_t size : {1, 2, 7, 33}) {
    MinTree tree(size, 3);
    std::vector<std::int64_t> values(size, 3);
    for (int i = 0; i < 2000; ++i) {
      const auto least = std::ranges::min_element(values);
      ASSERT_EQ(tree.least(), *least);
      ASSERT_EQ(tree.least_index(), least - values.begin());
      const std::size_t index = random.bits() % size;
      values[index] = i % 5 == 0 ? MinTree::kNever : random.between(0, 6);
      tree.set(index, values[index]);
    }
  }
}

}  // namespace
}  // namespace servefit::test
