// The error on the reference measurements must not grow. Each bound is about half a point above its figure in
// docs/accuracy.md; lower both together.
#include <fmt/core.h>

#include "support/support.h"

namespace servefit::test {
namespace {

Node validated(const std::string& flags) {
  const Ran ran = servefit(
      fmt::format("validate --json {} {}", (shared_data() / "serving/measured.csv").string(), flags));
  EXPECT_EQ(ran.status, 0) << ran.err;
  return ran.json();
}

double median_error(const Node& result, const char* mode, const char* latency) {
  return result.at("by_mode").at(mode).at(latency).at("median_pct").number();
}

TEST(Accuracy, TheErrorOnGroupsThatWereLeftOutHasNotGrown) {
  SKIP_WITHOUT_SHARED_DATA();
  const Node result = validated("--leave-out group");
  EXPECT_LE(median_error(result, "agg", "tpot"), 7.7);
  EXPECT_LE(median_error(result, "agg", "ttft"), 22.4);
  EXPECT_LE(median_error(result, "disagg", "tpot"), 13);
  EXPECT_LE(median_error(result, "disagg", "ttft"), 48);
  const Node& all = result.at("all");
  EXPECT_LE(all.at("tpot").at("p90_pct").number(), 29);
  EXPECT_GE(all.at("answered").number(), 0.99 * all.at("rows").number());
  EXPECT_GE(result.at("ranking").at("ordered_pct").number(), 97);
  for (const char* latency : {"tpot", "ttft"})
    EXPECT_NEAR(all.at(latency).at("in_interval_pct").number(), 80, 5);

  // The built-in profiles saw every row, so they do better unless a change has made them stale.
  const Node builtin = validated("");
  EXPECT_EQ(builtin.at("fit").text(), "in-sample");
  for (const char* latency : {"tpot", "ttft"})
    EXPECT_LT(median_error(builtin, "agg", latency), median_error(result, "agg", latency)) << latency;
}

}  // namespace
}  // namespace servefit::test
