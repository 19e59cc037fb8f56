// Holds the direction of includes, so that there is no cycle between folders.
#include <fstream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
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
    "kernels/device/own",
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
    "graph/model/*.cc",
    "graph/diff/*.h",
    "graph/diff/normalize",
    "graph/diff/match",
    "graph/diff/classify",
    "graph/report",
    // The formats, which come last so that none of the above can know them; and their two lists.
    "graph/formats/tensorflow",
    "graph/formats/native",
    "graph/formats/onnx",
    "graph/formats/tflite",
    "graph/diff/tensorflow",
    "graph/diff/native",
    "graph/formats/*.cc",
    "graph/diff/*.cc",
    // graphkit::runtime
    "kernels/common",
    "kernels/gpu",
    "kernels/cpu",
    "kernels/image",
    "kernels/text",
    "graph/ops/*.h",
    "graph/ops/core",
    "graph/ops/array",
    "graph/ops/control",
    "graph/ops/feature",
    "graph/ops/image",
    "graph/ops/math",
    "graph/ops/state",
    "graph/ops/nn",  // A fused product reads lists.
    "graph/ops/ragged",
    "graph/ops/random",
    "graph/ops/signal",
    "graph/ops/text",
    "graph/ops/parse",
    "graph/ops/*.cc",
    "graph/passes/*.h",
    "graph/passes/fuse",
    "graph/passes/*.cc",
    "graph/lower/*.h",
    "graph/lower/onnx",
    "graph/lower/tflite",
    "graph/lower/*.cc",
    "graph/inputs",
    "graph/exec",
    "graph/divergence/*.h",
    "graph/divergence/align",
    "graph/divergence/*.cc",
    "graph/builder/*.h",
    "graph/builder/draft",
    "graph/builder/transfer",
    "graph/builder/*.cc",
    // The faces.
    "testing/*.h",
    "testing/detail",
    "testing/*.cc",
    "cli",
    "python/core",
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
  for (const char* root : {"kernels", "graph", "testing", "cli", "python"}) {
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

// What the code that serves every format needs to know about an op is in its OpMeaning.
TEST(Layers, CommonCodeNamesNoOpOfTensorFlow) {
  std::vector<std::string> found;
  for (const char* root : {"graph/model", "graph/formats", "graph/diff", "graph/report"}) {
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
      const fs::path& file = entry.path();
      constexpr std::array kFormats = {"native", "onnx", "tensorflow", "tflite"};
      if (!IsProductCode(file) || std::ranges::count(kFormats, file.parent_path().filename()) > 0)
        continue;
      std::ifstream source(file);
      for (std::string line; std::getline(source, line);) {
        for (const absl::string_view word : absl::StrSplit(line.substr(0, line.find("//")), '"')) {
          // Those such as "_Arg" stand for a Node::Role in every format, and "A" for a model.
          if (word.size() > 1 && word[0] != '_' && FindBuiltinSignature(word) != nullptr)
            found.push_back(Cat(file.string(), ": ", word));
        }
      }
    }
  }
  // IsPlaceholder() has been released.
  std::erase(found, "graph/model/graph.h: Placeholder");
  std::erase(found, "graph/model/graph.h: PlaceholderV2");
  EXPECT_THAT(found, ::testing::IsEmpty());
}

}  // namespace
}  // namespace graphkit::test
