#include "graphkit/graph/diff/canon.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/testing/internal/changes.h"
#include "graphkit/testing/internal/onnx_files.h"

namespace graphkit::test {
namespace {

using onnx::TensorProto;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

std::string Around(const std::string& nodes) {
  return OnnxInput("x", {2}) + nodes + OnnxOutput("y", {2});
}
std::string Scaling(const std::string& elements) {
  return OnnxFile(Around(OnnxWeight("w", {2}, elements) + OnnxNode("Mul", {"x", "w"}, {"y"})));
}
std::string External(const std::string& location, const std::string& offset = "0") {
  return OnnxNumber(TensorProto::kLocation, TensorProto::kIsExternal) +
         DelimitedField(TensorProto::kExternal, OnnxEntry("location", location)) +
         DelimitedField(TensorProto::kExternal, OnnxEntry("offset", offset));
}

TEST(OnnxReader, KeepsTheFilesOwnOpsAndNames) {
  const Model model = Must(Model::Load("testdata/formats/net.onnx"));
  EXPECT_EQ(model.kind(), ModelKind::kOnnx);
  EXPECT_THAT(model, AllOf(HasOpCount("Conv", 2), HasOps({{"/dense/Gemm", "Gemm"}}),
                           Not(ContainsOp("Elu"))));
  EXPECT_EQ(Must(SummarizeNode(model, "logits")).name, "/dense/Gemm");
  EXPECT_THAT(FailureOf(model, Not(ContainsOp("Conv2D"))), HasSubstr("no such op"));
}

TEST(OnnxReader, OrderAndDefaultsAreNoise) {
  const std::string first = OnnxNode("Relu", {"x"}, {"h"});
  const auto second = [](const std::string& attrs) {
    return OnnxNode("Softmax", {"h"}, {"y"}, attrs);
  };
  const std::string plain = OnnxFile(Around(first + second("")));
  EXPECT_THAT(Changes(plain, OnnxFile(Around(second(OnnxInt("axis", -1)) + first))), IsEmpty());
  EXPECT_THAT(Changes(plain, plain + DelimitedField(onnx::ModelProto::kProducer, "me")), IsEmpty());
  EXPECT_THAT(Changes(plain, OnnxFile(Around(first + second(OnnxInt("axis", 0))))),
              ElementsAre(HasSubstr("axis")));
  EXPECT_THAT(Changes(plain, OnnxFile(Around(first + second("")), 18)),
              ElementsAre(HasSubstr("opset")));
}

TEST(OnnxReader, WhatItDoesNotKnowStillCounts) {
  const auto custom = [](int64_t level, const std::string& more = "") {
    return OnnxFile(Around(OnnxNode("Mine", {"x"}, {"y"}, OnnxInt("level", level) + more)));
  };
  EXPECT_THAT(Changes(custom(1), custom(1)), IsEmpty());
  EXPECT_THAT(Changes(custom(1), custom(2)), ElementsAre(HasSubstr("level: 1 -> 2")));
  EXPECT_THAT(Changes(custom(1), custom(1, OnnxNumber(99, 1))), Not(IsEmpty()));
}

TEST(OnnxReader, ASubgraphCountsWithWhatItCaptures) {
  const auto branching = [](const std::string& captured) {
    const auto branch = [](const std::string& input) {
      return OnnxNode("Neg", {input}, {"r"}) + OnnxOutput("r", {2});
    };
    return OnnxFile(Around(OnnxNode("Abs", {"x"}, {"h"}) +
                           OnnxNode("If", {"x"}, {"y"},
                                    OnnxSubgraph("then_branch", branch(captured)) +
                                        OnnxSubgraph("else_branch", branch("h")))));
  };
  EXPECT_THAT(Changes(branching("x"), branching("x")), IsEmpty());
  EXPECT_THAT(Changes(branching("x"), branching("h")), Not(IsEmpty()));
}

TEST(OnnxReader, ADeclaredShapeCountsOnlyIfALoopStacksIt) {
  const auto looping = [](int64_t carried, int64_t stacked) {
    const std::string body = OnnxInput("i", {}) + OnnxInput("go", {}) + OnnxInput("v", {2}) +
                             OnnxNode("Neg", {"v"}, {"w"}) + OnnxNode("Abs", {"x"}, {"s"}) +
                             OnnxOutput("go", {}) + OnnxOutput("w", {carried}) +
                             OnnxOutput("s", {stacked});
    return OnnxFile(
        Around(OnnxNode("Loop", {"x", "", "x"}, {"last", "y"}, OnnxSubgraph("body", body))));
  };
  EXPECT_THAT(Changes(looping(2, 2), looping(-1, 2)), IsEmpty());
  EXPECT_THAT(Changes(looping(2, 2), looping(2, 3)), Not(IsEmpty()));
}

TEST(OnnxReader, TheEncodingAndThePlaceOfWeightsAreNoise) {
  const Model raw = ModelOf(Scaling(OnnxRaw({1, 2})));
  EXPECT_THAT(Changes(raw, ModelOf(Scaling(DelimitedField(TensorProto::kFloats, BytesOf({1, 2}))))),
              IsEmpty());
  const TempFolder folder;
  folder.Write("w.bin", BytesOf({0, 1, 2}));
  folder.Write("same.onnx", Scaling(External("w.bin", "4")));
  folder.Write("other.onnx", Scaling(External("w.bin")));
  EXPECT_THAT(Changes(raw, Must(Model::Load(folder.path() / "same.onnx"))), IsEmpty());
  EXPECT_THAT(Changes(raw, Must(Model::Load(folder.path() / "other.onnx"))), Not(IsEmpty()));
}

TEST(OnnxReader, ExternalDataMustBeInTheModelsFolder) {
  const TempFolder folder;
  folder.Write("secret", BytesOf({1, 2}));
  folder.Write("model/w.bin", BytesOf({1, 2}));
  std::filesystem::create_symlink("../secret", folder.path() / "model/link");
  const auto error = [&](const std::string& elements) {
    folder.Write("model/m.onnx", Scaling(elements));
    return ErrorOf(Model::Load(folder.path() / "model/m.onnx"));
  };
  for (const std::string& location :
       {std::string("../secret"), std::string("link"), (folder.path() / "secret").string()})
    EXPECT_THAT(error(External(location)), HasSubstr("outside the model's folder")) << location;
  EXPECT_THAT(error(External("absent")), AllOf(HasSubstr("m.onnx"), HasSubstr("tensor \"w\"")));
  EXPECT_THAT(error(External("w.bin", "1")), HasSubstr("run past the end"));
  EXPECT_THAT(Model::Parse(Scaling(External("w.bin"))), FailsWith(HasSubstr("from its folder")));
}

TEST(OnnxReader, NamesTheNodeOfWhatIsWrong) {
  const auto error = [](const std::string& nodes) {
    return ErrorOf(Model::Parse(OnnxFile(Around(nodes))));
  };
  EXPECT_THAT(error(OnnxNode("Neg", {"z"}, {"y"})), AllOf(HasSubstr("\"y\""), HasSubstr("\"z\"")));
  EXPECT_THAT(error(OnnxNode("Neg", {"h"}, {"y"}) + OnnxNode("Neg", {"y"}, {"h"})),
              HasSubstr("cycle"));
  EXPECT_THAT(error(OnnxNode("Neg", {"x"}, {"y"}) + OnnxNode("Relu", {}, {})),
              HasSubstr("neither an input nor an output"));
  EXPECT_THAT(ErrorOf(Model::Parse(Scaling(OnnxRaw({1, 2, 3})))),
              AllOf(HasSubstr("\"w\""), HasSubstr("12")));
}

TEST(OnnxReader, NoCutGoesUnnoticed) {
  const std::string whole = Contents("testdata/formats/net.onnx");
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_FALSE(Model::Parse(whole.substr(0, size)).ok()) << size;
}

TEST(OnnxReader, HashesNeverChange) {
  EXPECT_THAT(Must(ModelHash(Must(Model::Load("testdata/formats/net.onnx")))),
              MatchesInline("gk1:d100af0c5ff786361a29d511647f6d0b"));
}

}  // namespace
}  // namespace graphkit::test
