#include "base/files.h"

#include "support/support.h"

namespace servefit {
namespace {

std::ptrdiff_t entries_in(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}

TEST(Files, ReadingNamesWhatIsWrong) {
  const test::Scratch scratch;
  const std::string file = scratch.write("a",
                                         "\xEF\xBB\xBF"
                                         "12345");
  EXPECT_EQ(read_text(file, Bytes{8}), "12345");
  EXPECT_TRUE(test::contains(test::error_of([&] { read_bytes(file, Bytes{7}); }), "limit of 7 B"));
  EXPECT_TRUE(test::contains(test::error_of([&] { read_bytes(file + "x", Bytes{8}); }), "ax: cannot open"));
  EXPECT_TRUE(test::contains(test::error_of([&] { read_bytes(scratch.path(), Bytes{8}); }), "directory"));
  EXPECT_TRUE(test::contains(test::error_of([] { read_bytes("/dev/zero", mebibytes(1)); }), "limit"));
}

TEST(Files, AWriteThatIsNotCommittedLeavesTheOldFileAndNoOther) {
  const test::Scratch scratch;
  const std::string file = scratch.write("a", "old");
  {
    AtomicFile out(file);
    out.write(std::string(3 << 20, 'x'));
    EXPECT_EQ(read_bytes(file, Bytes{8}), "old");
  }
  EXPECT_EQ(read_bytes(file, Bytes{8}), "old");
  EXPECT_EQ(entries_in(scratch.path()), 1);
}

TEST(Files, AWriteKeepsLinksAndPermissionsAndMakesFolders) {
  const test::Scratch scratch;
  const std::string file = scratch.write("a", "old");
  fs::permissions(file, fs::perms::owner_all);
  fs::create_symlink(file, scratch.path() / "link");
  write_file(scratch.path() / "link", "new");
  EXPECT_TRUE(fs::is_symlink(scratch.path() / "link"));
  EXPECT_EQ(read_bytes(file, Bytes{8}), "new");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_all);
  write_file(scratch.path() / "x/y/z", "deep");
  EXPECT_EQ(entries_in(scratch.path() / "x/y"), 1);
}

TEST(Files, AFailedWriteIsReported) {
  const test::Scratch scratch;
  const std::string file = scratch.write("a", "");
  EXPECT_TRUE(test::contains(test::error_of([&] { write_file(scratch.path(), "x"); }), "cannot write"));
  EXPECT_TRUE(test::contains(test::error_of([&] { write_file(file + "/b", "x"); }), "cannot write"));
}

}  // namespace
}  // namespace servefit
