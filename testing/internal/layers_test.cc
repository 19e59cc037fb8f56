// Holds the direction of includes, so that there is no cycle between folders.
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;

// A file may include only those of its own layer and of earlier ones. A folder with rooms stands
// twice: its headers are below the rooms, and its sources, which use the rooms, above them.
constexpr auto kLayers = std::to_array<absl::string_view>({
    // graphkit::tensor, and the GPU module.
    "kernels/base",
    "kernels/device",
    "kernels/cuda",
    "kernels/tensor",
    "kernels/layout",
    "kernels/sparse",
    "kernels/container",
    // graphkit::model, which needs none of the routines that follow it.
    "proto",
    "graph/model/*.h",
    "graph/formats/protobuf",
    "graph/formats/*.h",
    "graph/formats/tensorflow",
    "graph/formats/*.cc",
    "graph/model/*.cc",
    "graph/diff/*.h",
    "graph/diff/normalize",
    "graph/diff/match",
    "graph/diff/classify",
    "graph/diff/*.cc",
    "graph/report",
    // graphkit::runtime
    "kernels/common",
    "kernels/gpu",
    "kernels/cpu",
    "graph/ops/*.h",
    "graph/ops/core",
    "graph/ops/array",
    "graph/ops/control",
    "graph/ops/image",
    "graph/ops/math",
    "graph/ops/nn",
    "graph/ops/signal",
    "graph/ops/state",
    "graph/ops/text",
    "graph/ops/*.cc",
    "graph/passes",
    "graph/inputs",
    "graph/exec",
    "graph/divergence",
    "graph/builder/*.h",
    "graph/builder/draft",
    "graph/builder/transfer",
    "graph/builder/*.cc",
    // The faces.
    "testing/*.h",
    "testing/detail",
    "testing/*.cc",
    "cli",
});

std::ptrdiff_t LayerOf(const fs::path& file) {
  const std::string folder = file.parent_path().string();
  const auto found = std::ranges::find_if(kLayers, [&](absl::string_view layer) {
    return layer == folder || layer == Cat(folder, "/*", file.extension().string());
  });
  EXPECT_NE(found, kLayers.end()) << file << " is in no layer";
  return found - kLayers.begin();
}

// Tests may include anything.
bool IsProductCode(const fs::path& file) {
  const fs::path extension = file.extension();
  return (extension == ".h" || extension == ".cc" || extension == ".cu") &&
         !absl::EndsWith(file.stem().string(), "_test") && file.parent_path() != "testing/internal";
}

std::vector<fs::path> IncludesOf(const fs::path& file) {
  std::vector<fs::path> includes;
  std::ifstream source(file);
  for (std::string line; std::getline(source, line);) {
    absl::string_view rest = line;
    if (absl::ConsumePrefix(&rest, "#include \"graphkit/"))
      includes.emplace_back(std::string(rest.substr(0, rest.find('"'))));
  }
  return includes;
}

TEST(Layers, IncludesPointOneWay) {
  int checked = 0;
  for (const char* root : {"kernels", "graph", "testing", "cli"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
      const fs::path& file = entry.path();
      if (!IsProductCode(file)) continue;
      for (const fs::path& included : IncludesOf(file)) {
        EXPECT_LE(LayerOf(included), LayerOf(file)) << file << " includes " << included;
        if (root == std::string("kernels")) {
          EXPECT_EQ(*included.begin(), "kernels") << file << " includes " << included;
        }
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 1000);
}

}  // namespace
}  // namespace graphkit::test
