#include "support/support.h"

namespace servefit {
namespace {

TEST(DevicesCommand, ListsTheCatalogueSideBySide) {
  const test::Ran ran = test::servefit("devices");
  EXPECT_EQ(ran.status, 0);
  for (const char* part : {"h200_sxm", "4,800", "450x8, 50", "448m8, 50", "atlas_350_425t_84g"}) {
    EXPECT_TRUE(test::contains(ran.out, part));
  }
}

TEST(DevicesCommand, JsonKeepsTheOrderAskedForAndUnknownsAreNull) {
  const Node json = test::servefit("devices GB200 A100 --json").json();
  const std::vector<Node>& devices = json.at("devices").items();
  ASSERT_EQ(devices.size(), 2);
  EXPECT_EQ(devices[0].find("usd_per_hour"), nullptr);
  EXPECT_EQ(devices[1].at("name").text(), "a100_sxm");
  EXPECT_EQ(devices[1].at("memory_bytes").number(), 85'899'345'920);
  EXPECT_EQ(devices[1].at("matrix_flops_per_s").find("fp8"), nullptr);
}

TEST(DevicesCommand, AMisspeltNameExitsTwoAndPrintsNothing) {
  const test::Ran ran = test::servefit("devices h200 mi300");
  EXPECT_EQ(ran.status, 2);
  EXPECT_EQ(ran.out, "");
  EXPECT_TRUE(test::contains(ran.err, "mi300x"));
}

}  // namespace
}  // namespace servefit
