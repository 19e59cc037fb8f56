// Tensors that are paired by their values: across formats and precisions, and against recordings.
#include <set>

#include "graphkit/graph/divergence/recording.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/kernels/tensor/random.h"
#include "graphkit/testing/internal/onnx_files.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

Model Net(const std::string& file) { return Must(Model::Load("testdata/formats/" + file)); }
RunDiff RunOf(const Model& a, const Model& b, const RunDiffOptions& options = {}) {
  return *Must(CompareRuns(a, b, options)).run;
}

constexpr int64_t kWidth = 8;
constexpr int kLayers = 5;
Tensor WeightOf(int layer) {
  return Must(RandomTensor({DType::kFloat32, {kWidth, kWidth}}, layer));
}

// In TensorFlow's ops: layers of a product and a Tanh.
Model Original() {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr input = Placeholder("x", DType::kFloat32, {4, kWidth});
  Expr x = input;
  for (int layer = 0; layer < kLayers; ++layer) x = Tanh(MatMul(x, WeightOf(layer)));
  graph.AddSignature("serving_default", {{"x", input}}, {{"y", x}});
  return Must(graph.ToModel());
}

struct Slips {
  std::set<int> transposed;
  std::set<int> without_activation;
};

// The same in ONNX, with names that are no help, and with Tanh spelt by way of Sigmoid.
Model Conversion(const Slips& slips = {}) {
  std::string graph = OnnxInput("in", {4, kWidth}) + OnnxWeight("two", {}, OnnxRaw({2})) +
                      OnnxWeight("one", {}, OnnxRaw({1}));
  std::string x = "in";
  for (int layer = 0; layer < kLayers; ++layer) {
    const auto name = [&](char step) { return Cat(std::string(1, step), layer); };
    const Tensor weight =
        slips.transposed.contains(layer) ? WeightOf(layer).Permute({1, 0}) : WeightOf(layer);
    graph += OnnxWeight(name('w'), weight.shape(), OnnxRaw(weight.ToVector<float>())) +
             OnnxNode("MatMul", {x, name('w')}, {name('p')});
    x = name('p');
    if (slips.without_activation.contains(layer)) continue;
    graph += OnnxNode("Mul", {x, "two"}, {name('q')}) +
             OnnxNode("Sigmoid", {name('q')}, {name('r')}) +
             OnnxNode("Mul", {name('r'), "two"}, {name('s')}) +
             OnnxNode("Sub", {name('s'), "one"}, {name('t')});
    x = name('t');
  }
  return ModelOf(OnnxFile(graph + OnnxOutput(x, {4, kWidth})));
}

auto StartsAt(const std::string& tensor, const std::string& hint) {
  return AllOf(Field(&RunDiff::Cause::tensor_b, tensor),
               Field(&RunDiff::Cause::hints, ElementsAre(HasSubstr(hint))));
}

TEST(Conversions, AFaithfulOneAgreesAndIsNeverEqual) {
  const Diff diff = Must(CompareRuns(Original(), Conversion()));
  EXPECT_TRUE(diff.run->outputs_agree);
  EXPECT_FALSE(diff.equal());
  EXPECT_THAT(ToText(Must(Compare(Net("net.tflite"), Net("net.onnx")))),
              AllOf(HasSubstr("float32[?,8,8,1] -> float32[?,1,8,8]"), HasSubstr("Only a run")));
}

TEST(Conversions, AFaultIsNamedInWhicheverLayerItIs) {
  for (int layer = 0; layer < kLayers; ++layer) {
    EXPECT_THAT(RunOf(Original(), Conversion({.transposed = {layer}})).causes,
                ElementsAre(StartsAt(Cat("p", layer), "is transposed")))
        << layer;
  }
}

TEST(Conversions, EveryFaultIsFound) {
  EXPECT_THAT(RunOf(Original(), Conversion({.transposed = {0}, .without_activation = {2}})).causes,
              ElementsAre(StartsAt("p0", "is transposed"), StartsAt("p3", "lacks the Tanh")));
  EXPECT_EQ(RunOf(Original(), Conversion({.transposed = {0, 1, 2, 3, 4}})).causes.size(), kLayers);
}

TEST(Conversions, TheReproIsSmallAndShowsTheFault) {
  const TempFolder folder;
  RunOf(Original(), Conversion({.transposed = {2}}), {.repro = folder.path()});
  const Model a = Must(Model::Load(folder.path() / "a.pb"));
  const Model b = Must(Model::Load(folder.path() / "b.pb"));
  EXPECT_THAT(a, HasOpCount("MatMul", 1));
  EXPECT_THAT(
      b,
      Not(ComputesSameAs(
          a, {.inputs = {{"repro_input_0", Must(LoadNpy(folder.path() / "repro_input_0.npy"))}}})));
}

TEST(Conversions, OutputsThatOnlyTheirValuesTellApartArePaired) {
  const auto model = [](const std::string& first, const std::string& second) {
    return ModelOf(OnnxFile(OnnxInput("x", {6}) + OnnxNode("Sin", {"x"}, {first}) +
                            OnnxNode("Cos", {"x"}, {second}) + OnnxOutput(first, {6}) +
                            OnnxOutput(second, {6})));
  };
  const RunDiff run = RunOf(model("a", "b"), model("d", "c"));
  EXPECT_TRUE(run.outputs_agree);
  EXPECT_THAT(run.warnings, Contains(HasSubstr(R"("a" is paired with "d")")));
  EXPECT_FALSE(RunOf(model("a", "b"), model("b", "a")).outputs_agree);
}

TEST(Conversions, InputsThatNothingTellsApartGoByTheirOrderInTheFile) {
  const auto model = [](const std::string& first, const std::string& second, bool swaps) {
    return ModelOf(
        OnnxFile(OnnxInput(first, {4}) + OnnxInput(second, {4}) +
                 OnnxNode("Sub", {swaps ? second : first, swaps ? first : second}, {"y"}) +
                 OnnxOutput("y", {4})));
  };
  EXPECT_TRUE(RunOf(model("b", "a", false), model("in0", "in1", false)).outputs_agree);
  EXPECT_FALSE(RunOf(model("b", "a", false), model("in0", "in1", true)).outputs_agree);
}

TEST(Conversions, OpenSizesDoNotConfuseTheLayouts) {
  const auto model = [](const Shape& shape, int64_t channels) {
    return ModelOf(OnnxFile(OnnxInput("x", shape) +
                            OnnxNode("Softmax", {"x"}, {"y"}, OnnxInt("axis", channels)) +
                            OnnxOutput("y", shape)));
  };
  EXPECT_TRUE(
      RunOf(model({-1, -1, -1, 3}, 3), model({-1, 3, -1, -1}, 1), {.shapes = {{"x", {2, 3, 3, 3}}}})
          .outputs_agree);
}

TEST(Quantization, AnOffsetOrAMaskDoesNotCarryAnOutputThroughTheDefaultGate) {
  const auto model = [](const char* op, const std::vector<float>& offset, bool has_halves) {
    const Shape shape = {std::ssize(offset)};
    return ModelOf(OnnxFile(OnnxInput("x", shape) + OnnxWeight("offset", shape, OnnxRaw(offset)) +
                            OnnxNode("Cast", {"x"}, {"h"}, OnnxInt("to", has_halves ? 10 : 1)) +
                            OnnxNode("Cast", {"h"}, {"f"}, OnnxInt("to", 1)) +
                            OnnxNode(op, {"offset", "f"}, {"y"}) + OnnxOutput("y", shape)));
  };
  for (const std::vector<float>& offset : {std::vector<float>{500}, {0, 0, 0, -1e4}}) {
    EXPECT_TRUE(RunOf(model("Add", offset, false), model("Add", offset, true)).outputs_agree);
    EXPECT_FALSE(RunOf(model("Add", offset, false), model("Sub", offset, true)).outputs_agree);
  }
}

Model Chain(const std::string& nodes, const Shape& shape = {4, 4}) {
  return ModelOf(OnnxFile(OnnxInput("x", shape) + nodes + OnnxOutput("y", shape)));
}

TEST(Conversions, AnOutputInAnotherOrderIsTheCause) {
  EXPECT_THAT(RunOf(Chain(OnnxNode("Exp", {"x"}, {"y"})),
                    Chain(OnnxNode("Exp", {"x"}, {"h"}) + OnnxNode("Transpose", {"h"}, {"y"})))
                  .causes,
              ElementsAre(StartsAt("y", "another order")));
}

TEST(Conversions, ThereIsNoVerdictOnAFedOutputOrAHugeInput) {
  const std::string negation = OnnxNode("Neg", {"x"}, {"y"});
  EXPECT_THAT(CompareRuns(Chain(OnnxNode("Identity", {"x"}, {"y"})), Chain(negation),
                          {.pairs = {{"x", "y"}}}),
              FailsWith(HasSubstr("with the output")));
  EXPECT_THAT(CompareRuns(Chain(negation, {-1}), Chain(negation, {int64_t{1} << 31})),
              FailsWith(HasSubstr("too large")));
}

TEST(Quantization, HalfPrecisionGetsHarderTrials) {
  const std::string clipped = OnnxWeight("zero", {}, OnnxRaw({0})) +
                              OnnxWeight("six", {}, OnnxRaw({6})) +
                              OnnxNode("Clip", {"x", "zero", "six"}, {"r"});
  const std::string halved = OnnxNode("Cast", {"r"}, {"h"}, OnnxInt("to", 10)) +
                             OnnxNode("Cast", {"h"}, {"y"}, OnnxInt("to", 1));
  const Model plain = Chain(OnnxNode("Relu", {"x"}, {"y"}));
  EXPECT_TRUE(RunOf(plain, Chain(OnnxNode("Relu", {"x"}, {"r"}) + halved)).outputs_agree);
  EXPECT_FALSE(RunOf(plain, Chain(clipped + halved)).outputs_agree);
}

TEST(Quantization, AHealthyModelPassesItsDefaultGateAndListsItsLayers) {
  const RunDiff run = RunOf(Net("net.tflite"), Net("net_int8.tflite"));
  EXPECT_TRUE(run.outputs_agree);
  EXPECT_EQ(run.precision, "B is quantised");
  EXPECT_THAT(
      run.layers,
      Contains(AllOf(Field(&RunDiff::Layer::op, "CONV_2D"),
                     Field(&RunDiff::Layer::own_snr, ::testing::Optional(::testing::Gt(30))))));
  // Rounding is no cause, even where the tolerances leave no room for it.
  const RunDiff strict =
      RunOf(Net("net.tflite"), Net("net_int8.tflite"), {.keep_tolerances = true});
  EXPECT_FALSE(strict.outputs_agree);
  EXPECT_THAT(strict.causes, IsEmpty());
}

TEST(Quantization, ARangeThatIsTooNarrowIsTheCause) {
  const RunDiff run = RunOf(Net("net.tflite"), Net("net_narrow.tflite"));
  ASSERT_THAT(run.causes,
              ElementsAre(Field(&RunDiff::Cause::hints, ElementsAre(HasSubstr("too narrow")))));
  EXPECT_EQ(run.causes[0].op, "CONV_2D");
}

Model Scaled(float factor) {
  return ModelOf(OnnxFile(OnnxInput("x", {-1, 3}) + OnnxWeight("k", {3}, OnnxRaw({1, 1, factor})) +
                          OnnxNode("Mul", {"x", "k"}, {"y"}) + OnnxOutput("y", {-1, 3})));
}

// The third score leads in the second sample, unless it is halved.
RunDiff RunOnData(const Gate& gate, float factor = 0.5) {
  std::vector<std::vector<float>> rows = {{3, 0, 0}, {0, 3, 4}, {4, 0, 0.1}, {0, 1, 0}};
  size_t next = 0;
  const auto data = [&]() -> absl::StatusOr<std::optional<DataSample>> {
    if (next == rows.size()) return std::nullopt;
    ++next;
    return DataSample{Cat("row ", next), {{"x", Tensor::Of<float>({3}, rows[next - 1])}}};
  };
  return RunOf(Scaled(1), Scaled(factor), {.gates = {{"y", gate}}, .data = data});
}

TEST(Gates, HoldTheWorstSampleToTheirLimits) {
  const RunDiff run = RunOnData({.min_snr = 8});
  EXPECT_FALSE(run.outputs_agree);
  EXPECT_EQ(run.samples, 4);
  EXPECT_EQ(run.differing_samples, 1);
  EXPECT_EQ(run.tried.at(*run.outputs[0].trial).sample, "row 2");
  EXPECT_NEAR(run.outputs[0].discrepancy.snr, 10 * std::log10(25.0 / 4), 1e-6);
  EXPECT_TRUE(RunOnData({.min_snr = 7.9}).outputs_agree);
  EXPECT_TRUE(RunOnData({.min_cosine = 0.94}).outputs_agree);  // 17 / (5 * sqrt(13))
  EXPECT_FALSE(RunOnData({.min_cosine = 0.95}).outputs_agree);
  EXPECT_TRUE(RunOnData({.min_top1 = 0.75}).outputs_agree);
  EXPECT_FALSE(RunOnData({.min_top1 = 0.76}).outputs_agree);
}

TEST(Gates, LetNoNanPassAndMustNameAnOutput) {
  for (const Gate& gate : {Gate{.min_cosine = -1}, {.min_snr = -100}, {.min_top1 = 0}})
    EXPECT_FALSE(RunOnData(gate, NAN).outputs_agree);
  EXPECT_THAT(CompareRuns(Scaled(1), Scaled(1), {.gates = {{"z", {.min_snr = 1}}}}),
              FailsWith(HasSubstr("no output \"z\"")));
}

// With names that are no help.
Recording RecordingOf(const Model& model, const std::string& output) {
  Recording recording;
  const Feeds feeds = {{"in", Must(RandomTensor({DType::kFloat32, {4, kWidth}}, 99))}};
  for (const auto& [name, value] : Must(Record(model, feeds, {output})).arrays) {
    if (name == "in" || name == output) recording.arrays[name == "in" ? "x" : "y"] = value;
    if (name[0] == 't' && name != output)
      recording.arrays[Cat("array_", 9 - (name[1] - '0'))] = value;
  }
  return recording;
}

TEST(Recordings, AreFollowedToWhereTheyLeaveTheModel) {
  EXPECT_THAT(Original(), ComputesSameAs(RecordingOf(Conversion(), "t4")));
  for (int layer = 0; layer + 1 < kLayers; ++layer) {
    const Diff diff = Must(
        CompareWithRecording(Original(), RecordingOf(Conversion({.transposed = {layer}}), "t4")));
    EXPECT_FALSE(diff.run->outputs_agree);
    EXPECT_THAT(diff.run->causes, ElementsAre(StartsAt(Cat("array_", 9 - layer), "is transposed")))
        << layer;
  }
}

TEST(Recordings, AnInnerArrayCannotStandInForAWrongOutput) {
  const Model model = ModelOf(OnnxFile(OnnxInput("x", {3}) + OnnxNode("Neg", {"x"}, {"h"}) +
                                       OnnxNode("Identity", {"h"}, {"y"}) + OnnxOutput("y", {3})));
  const Tensor right = Tensor::Of<float>({3}, {-1, -2, -4});
  const Tensor x = Tensor::Of<float>({3}, {1, 2, 4});
  const Tensor wrong = Tensor::Of<float>({3}, {9, -3, 0});
  EXPECT_THAT(
      model, Not(ComputesSameAs(Recording{.arrays = {{"x", x}, {"h", right}, {"logits", wrong}}})));
  EXPECT_THAT(
      CompareWithRecording(model, {.arrays = {{"x", x}, {"hidden", right}, {"logits", wrong}}}),
      FailsWith(HasSubstr("may be the output")));
  EXPECT_THAT(model, Not(ComputesSameAs(Recording{.arrays = {{"x", x}, {"y", right}}},
                                        {.inputs = {{"h", wrong}}})));
}

TEST(Recordings, ListedEndsArePairedByOrderAndNoneMayBeLost) {
  const auto floats = [](float x) { return Tensor::Of<float>({2}, {x, 2 * x}); };
  const auto names = [](const char* a, const char* b) {
    return Tensor::Of<std::string>({2}, {a, b});
  };
  const Recording recording = {.arrays = {{"a", floats(5)},
                                          {"b", floats(3)},
                                          {"less", floats(2)},
                                          {"more", floats(8)},
                                          {"(inputs)", names("a", "b")},
                                          {"(outputs)", names("more", "less")}}};
  const auto agrees = [&](const std::vector<std::string>& inputs,
                          const std::vector<std::string>& outputs) {
    std::string graph = OnnxNode("Add", {"q", "p"}, {"z"}) + OnnxNode("Sub", {"q", "p"}, {"y"});
    for (const std::string& name : inputs) graph += OnnxInput(name, {2});
    for (const std::string& name : outputs) graph += OnnxOutput(name, {2});
    return Must(CompareWithRecording(ModelOf(OnnxFile(graph)), recording)).run->outputs_agree;
  };
  EXPECT_TRUE(agrees({"q", "p"}, {"z", "y"}));
  EXPECT_FALSE(agrees({"p", "q"}, {"z", "y"}));
  EXPECT_FALSE(agrees({"q", "p"}, {"y", "z"}));
  EXPECT_FALSE(agrees({"q", "p"}, {"z"}));

  const Model swapped = ModelOf(OnnxFile(
      OnnxNode("Add", {"a", "b"}, {"z"}) + OnnxNode("Sub", {"a", "b"}, {"y"}) +
      OnnxInput("a", {2}) + OnnxInput("b", {2}) + OnnxOutput("y", {2}) + OnnxOutput("z", {2})));
  EXPECT_THAT(CompareWithRecording(swapped, recording, {.outputs = {"y", "z"}}).status().message(),
              ::testing::HasSubstr("nothing shows whether"));
}

TEST(Recordings, GiveNoVerdictWithoutAnOutput) {
  const Recording recording = {
      .arrays = {{"x", Must(RandomTensor({DType::kFloat32, {4, kWidth}}, 0))}}};
  EXPECT_THAT(CompareWithRecording(Original(), recording),
              FailsWith(HasSubstr("none of the model's outputs")));
}

}  // namespace
}  // namespace graphkit::test
