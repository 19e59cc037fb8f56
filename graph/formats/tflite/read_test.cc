#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/exec/session.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/changes.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Key;
using ::testing::Not;

Model TfLiteModel(const std::string& name) {
  return Must(Model::Load(Cat("testdata/formats/", name, ".tflite")));
}

TEST(TfLiteReader, KeepsTheFilesOwnOpsAndSignatures) {
  const Model model = TfLiteModel("signatures");
  EXPECT_EQ(model.kind(), ModelKind::kTfLite);
  EXPECT_THAT(model, AllOf(HasOpCount("WHILE", 1), Not(ContainsOp("CONV_2D"))));
  EXPECT_THAT(Must(model.MainGraph())->signatures(),
              AllOf(Contains(Key("add")), Contains(Key("power"))));
}

TEST(TfLiteReader, AFusedActivationAndAScaleCount) {
  EXPECT_THAT(Changes(TfLiteModel("net"), TfLiteModel("net_relu6")),
              Contains(HasSubstr("\"RELU\" -> \"RELU6\"")));
  EXPECT_THAT(Changes(TfLiteModel("net"), TfLiteModel("net_int8"), {.ignore_weights = true}),
              Contains(HasSubstr("output.scale")));
}

// Whatever byte is changed: there is an error, or a difference, or the same answer.
TEST(TfLiteReader, WhatIsCalledEqualComputesTheSame) {
  const std::string whole = Contents("testdata/formats/net_int8.tflite");
  const Model original = ModelOf(whole);
  const Feeds feeds = {{"image", Must(LoadNpy("testdata/formats/image_int8.npy"))}};
  const Tensor expected = Must(LoadNpy("testdata/formats/scores_int8.npy"));
  int equal = 0;
  for (size_t at = 0; at < whole.size(); at += 3) {
    std::string changed = whole;
    changed[at] ^= 1;
    const absl::StatusOr<Model> model = Model::Parse(changed);
    const absl::StatusOr<Diff> diff = model.ok() ? Compare(original, *model) : model.status();
    if (!diff.ok() || !diff->equal()) continue;
    ++equal;
    EXPECT_THAT(
        Must(Must(Session::Create(*model)).RunSignature("serving_default", feeds)).at("scores"),
        TensorEq(expected))
        << at;
  }
  EXPECT_GT(equal, 0);
}

TEST(TfLiteReader, ACutIsAnErrorUnlessItTakesOnlyPadding) {
  const std::string whole = Contents("testdata/formats/net.tflite");
  for (size_t size = 1; size + 3 < whole.size(); ++size)
    EXPECT_FALSE(Model::Parse(whole.substr(0, size)).ok()) << size;
}

TEST(TfLiteReader, HashesNeverChange) {
  EXPECT_THAT(Must(ModelHash(TfLiteModel("net_int8"))),
              MatchesInline("gk1:80b131c70505a5de579cf25f59444eb9"));
}

}  // namespace
}  // namespace graphkit::test
