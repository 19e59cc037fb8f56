// Whole models. tools/onnx_node_tests.py and tools/tflite_op_tests.py check each op.
#include "graphkit/graph/lower/lower.h"

#include "absl/strings/str_join.h"
#include "graphkit/graph/exec/freeze.h"
#include "graphkit/graph/model/editor.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/onnx_files.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Tensor Recorded(const std::string& name) {
  return Must(LoadNpy(Cat("testdata/formats/", name, ".npy")));
}
Model Converted(const std::string& file) { return Must(Model::Load("testdata/formats/" + file)); }

Tensor ScoresOf(const std::string& file, const Tensor& image, const SessionOptions& options) {
  const Session session = Must(Session::Create(Converted(file), options));
  return Must(session.RunSignature("serving_default", {{"image", image}})).at("scores");
}

TEST(Lowering, GivesTheRuntimesAnswersInEveryMode) {
  for (const SessionOptions& options :
       {SessionOptions{}, {.optimize = false}, {.mode = RunMode::kEager}}) {
    const Tensor image = Recorded("image");
    EXPECT_THAT(ScoresOf("net.tflite", image, options), TensorNear(Recorded("scores")));
    EXPECT_THAT(ScoresOf("net.onnx", image.Reshape({1, 1, 8, 8}), options),
                TensorNear(Recorded("scores")));
    EXPECT_THAT(ScoresOf("net_int8.tflite", Recorded("image_int8"), options),
                TensorEq(Recorded("scores_int8")));
  }
}

TEST(Lowering, ConvolutionsAreFusedAndTheTransposesBetweenThemCancel) {
  std::vector<std::string> plans;
  const Session session = Must(Session::Create(Converted("net.onnx")));
  Must(session.Run({{"image", Recorded("image").Reshape({1, 1, 8, 8})}},
                   {"/depthwise/Relu_output_0"}, {.plans = &plans}));
  ASSERT_EQ(plans.size(), 1);
  EXPECT_THAT(plans[0],
              AllOf(HasSubstr("= MaxPool(/conv/Relu)"),
                    HasSubstr("_FusedConvolution(/pool/MaxPool)"), Not(HasSubstr("= Relu("))));
}

TEST(Lowering, AnyTensorCanBeFedAndFetchedByItsName) {
  const Session session = Must(Session::Create(
      ModelOf(OnnxFile(OnnxInput("x", {4}) + OnnxNode("Split", {"x"}, {"a:1", "a"}) +
                       OnnxNode("Sub", {"a", "a:1"}, {"y"}) + OnnxOutput("y", {2})))));
  const Tensor x = Tensor::Of<float>({4}, {1, 2, 4, 8});
  EXPECT_THAT(Must(session.Run({{"x", x}}, {"a:1"}))[0], TensorEq({1.0, 2.0}));
  EXPECT_THAT(Must(session.Run({{"x", x}, {"a:1", Tensor::Of<float>({2}, {0, 1})}}, {"y"}))[0],
              TensorEq({4.0, 7.0}));
}

TEST(Lowering, SignaturesShareTheirVariablesAndRunLoops) {
  const Session session = Must(Session::Create(Converted("signatures.tflite")));
  const Tensor x = Tensor::Of<float>({2}, {2, 3});
  Must(session.RunSignature("add", {{"x", x}}));
  EXPECT_THAT(Must(session.RunSignature("add", {{"x", x}})).at("total"), TensorEq({4.0, 6.0}));
  EXPECT_THAT(Must(session.RunSignature("power", {{"x", x}, {"n", Tensor::Scalar(3)}})).at("y"),
              TensorEq({8.0, 27.0}));
}

TEST(Lowering, AllThatCannotRunIsListedAndMattersOnlyIfItIsNeeded) {
  const Session session = Must(Session::Create(ModelOf(OnnxFile(
      OnnxInput("x", {}) + OnnxNode("Neg", {"x"}, {"a"}) + OnnxNode("First", {"a"}, {"b"}) +
      OnnxNode("Second", {"b"}, {"y"}) + OnnxOutput("y", {})))));
  const Feeds feeds = {{"x", Tensor::Scalar(1.0F)}};
  EXPECT_THAT(session.Run(feeds, {"y"}), FailsWith(AllOf(HasSubstr("First"), HasSubstr("Second"))));
  EXPECT_THAT(Must(session.Run(feeds, {"a"}))[0], TensorEq(-1.0));
}

TEST(Lowering, RunsAreComparedAndTracedToTheFilesNodes) {
  const Diff diff = Must(CompareRuns(Converted("net.onnx"), Converted("net_elu.onnx")));
  ASSERT_EQ(diff.run->causes.size(), 1);
  EXPECT_EQ(diff.run->causes[0].op, "Elu");
  EXPECT_EQ(diff.run->causes[0].tensor_b, "/conv/Elu_output_0");
  EXPECT_THAT(Converted("net.onnx"), ComputesSameAs(Converted("net.tflite")));
  EXPECT_THAT(Converted("net_relu6.tflite"), Not(ComputesSameAs(Converted("net.tflite"))));
  EXPECT_THAT(Must(CompareRuns(Converted("signatures.tflite"), Converted("signatures.tflite")))
                  .run->warnings,
              Not(::testing::Contains(HasSubstr("could not be traced"))));
}

TEST(Lowering, WhatRewritesAModelTakesOnlyTensorFlows) {
  const Model model = Converted("net.onnx");
  const auto refused = FailsWith(HasSubstr("only TensorFlow's own models"));
  EXPECT_THAT(ModelEditor::Create(model), refused);
  EXPECT_THAT(Freeze(Must(Lower(model)), {.keep = {"scores"}}), refused);
  EXPECT_THAT(GraphBuilder().Import(model), refused);
}

TEST(Lowering, IsWhatTheManualLists) {
  const std::string manual = Contents("docs/format_ops.md");
  std::string page = manual.substr(0, manual.find("\n## "));
  for (const ModelKind kind : {ModelKind::kOnnx, ModelKind::kTfLite}) {
    const std::vector<std::string> ops = RunnableOps(kind);
    page += Cat("\n## ", kind, "\n\nThese ", ops.size(), " ops run.\n\n");
    for (auto first = ops.begin(); first != ops.end();) {
      const auto last = std::find_if(first, ops.end(),
                                     [&](const std::string& op) { return op[0] != (*first)[0]; });
      page += Cat("- ", absl::StrJoin(first, last, ", "), "\n");
      first = last;
    }
  }
  EXPECT_THAT(page, MatchesGoldenText("../../docs/format_ops.md"));
}

}  // namespace
}  // namespace graphkit::test
