#include "graphkit/kernels/base/cpu_quota.h"

#include "graphkit/kernels/base/file.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

TEST(CpuQuota, ReadsBothVersions) {
  const TempFolder folder;
  const auto quota_with = [&](const char* file, const char* content) {
    Must(WriteFile(folder.path() / file, content));
    return CpuQuota(folder.path());
  };
  std::filesystem::create_directory(folder.path() / "cpu");
  EXPECT_EQ(quota_with("cpu/cpu.cfs_period_us", "100000\n"), std::nullopt);
  EXPECT_EQ(quota_with("cpu/cpu.cfs_quota_us", "350000\n"), 3);
  EXPECT_EQ(quota_with("cpu/cpu.cfs_quota_us", "-1\n"), std::nullopt);
  EXPECT_EQ(quota_with("cpu.max", "max 100000\n"), std::nullopt);
  EXPECT_EQ(quota_with("cpu.max", "200000 100000\n"), 2);
  EXPECT_EQ(quota_with("cpu.max", "50000 100000\n"), 1);
}

}  // namespace
}  // namespace graphkit::test
