#include "graphkit/kernels/base/file.h"

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;

TEST(WriteFile, MayBeGivenAMappingOfTheFileItReplaces) {
  const TempFolder folder;
  const fs::path path = folder.Write("f", "abcdef");
  const Bytes old = Must(ReadFile(path));
  Must(WriteFile(path, old.view.substr(3)));
  EXPECT_EQ(Contents(path), "def");
  EXPECT_EQ(old.view, "abcdef");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 1);
}

TEST(WriteFile, KeepsLinksAndPermissions) {
  const TempFolder folder;
  const fs::path file = folder.Write("file", "old");
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(file, folder.path() / "link");
  Must(WriteFile(folder.path() / "link", "new"));
  EXPECT_EQ(Contents(file), "new");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
}

TEST(Files, ErrorsNameThePathAndTheCause) {
  const TempFolder folder;
  EXPECT_THAT(ReadFile(folder.path() / "absent"),
              FailsWith(EndsWith("absent: No such file or directory")));
  EXPECT_THAT(ReadFile(folder.path()), FailsWith(EndsWith(": Is a directory")));
  EXPECT_THAT(WriteFile(folder.path() / "no/f", "x"),
              FailsWith(EndsWith("no/f: No such file or directory")));
  EXPECT_THAT(WriteFile("/dev/full", "x"), FailsWith("/dev/full: No space left on device"));
}

}  // namespace
}  // namespace graphkit::test
