#pragma once

#include <cstdlib>

#include "graphkit/testing/internal/support.h"

namespace graphkit::test {

// All that some tests of planted_faults.cc print. They run in `folder`, and see no GPU.
inline std::string RunPlanted(const std::string& tests, const std::string& environment = "",
                              const TempFolder& folder = TempFolder()) {
  const std::filesystem::path program =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("planted_faults");
  const int status =  // NOLINTNEXTLINE(bugprone-command-processor)
      std::system(Cat("cd '", folder.path().string(), "' && exec env CUDA_VISIBLE_DEVICES= ",
                      "GRAPHKIT_GPU_MODULE= GRAPHKIT_UPDATE_GOLDENS= GRAPHKIT_SEED= ", environment,
                      " '", program.string(), "' '--gtest_filter=Planted.", tests, "' >output 2>&1")
                      .c_str());
  return Contents(folder.path() / "output") + (status == 0 ? "It passed." : "It failed.");
}

}  // namespace graphkit::test
