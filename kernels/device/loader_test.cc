#include "graphkit/kernels/device/loader.h"

#include <filesystem>

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;

// In a process of its own, since a library stays loaded.
void ExitWithWhetherItLoads(const char* variable, const std::string& value) {
  setenv(variable, value.c_str(), 1);
  const absl::Status status = gpu::LoadWithPipLibraries(NEEDY_MODULE).status();
  std::cerr << status.message();
  std::_Exit(status.ok() ? 0 : 1);
}

TEST(LoaderDeathTest, FindsLibrariesWherePipPutsThem) {
  const TempFolder temp;
  const fs::path prefix = temp.path() / "an [odd] name";
  const fs::path packages = prefix / "lib/python3.12/site-packages";
  fs::create_directories(prefix / "bin");
  fs::create_directories(packages / "nvidia/cudnn/lib");
  fs::copy(NEEDED_LIBRARY, packages / "nvidia/cudnn/lib");
  using ::testing::ExitedWithCode;
  EXPECT_EXIT(ExitWithWhetherItLoads("VIRTUAL_ENV", prefix), ExitedWithCode(0), "");
  EXPECT_EXIT(ExitWithWhetherItLoads("PYTHONPATH", "/nowhere:" + packages.string()),
              ExitedWithCode(0), "");
  EXPECT_EXIT(ExitWithWhetherItLoads("PATH", prefix / "bin"), ExitedWithCode(0), "");
  EXPECT_EXIT(ExitWithWhetherItLoads("PYTHONPATH", fs::relative(packages)), ExitedWithCode(1),
              "libgraphkit_needed.so: cannot open");
}

}  // namespace
}  // namespace graphkit::test
