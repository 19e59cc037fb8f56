// The C++ in the manual, with what it takes for granted. The last test keeps the two in step.
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "graphkit/graph/divergence/compare_runs.h"
#include "graphkit/graph/model/editor.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/container/container.h"
#include "graphkit/kernels/layout/layout.h"
#include "graphkit/kernels/layout/memory_format.h"
#include "graphkit/kernels/sparse/sparse.h"
#include "graphkit/testing/testing.h"

namespace graphkit::test {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Not;

TEST(Building, Expression) {
  const Expr x = Constant({{1.0, 2.0}}), w = Constant({{1.0, 0.0}, {1.0, 0.0}});
  const Expr b = Constant({-4.0, 0.0});
  Expr y = Softmax(Relu(MatMul(x, w) + b));
  EXPECT_THAT(y, TensorNear({{0.5, 0.5}}));
}

TEST(Building, Function) {
  Variable steps(0, {.name = "steps"});
  const TracedFunction halve("halve", [&](const Exprs& in) {
    steps.AssignAdd(1);
    return Cond(in[0] % 2 == 0, [&] { return in[0] / 2; }, [&] { return in[0]; });
  });
  EXPECT_THAT(halve({Constant(6)})[0], TensorEq(3));
  EXPECT_THAT(steps, TensorEq(1));
}

absl::Status ScaleCpu(const KernelContext& c) {
  std::ranges::transform(c.input(0).data<float>(), c.output().mutable_data<float>().begin(),
                         [factor = c.attr<float>("factor")](float x) { return factor * x; });
  return absl::OkStatus();
}

TEST(Building, OpOfYourOwn) {
  const absl::Status status =
      RegisterOp({.name = "Scale", .shape = SameShape, .cpu = ScaleCpu},
                 {.inputs = {"x: float32"}, .outputs = {"y: float32"}, .attrs = {{"factor", 2.0}}});
  Must(status);
  EXPECT_THAT(CallOp("Scale", {Constant({1.0, 2.0})}), TensorEq({2, 4}));
}

absl::Status CapAtSix(ModelEditor& editor, const NodeRef& relu) {
  GRAPHKIT_ASSIGN_OR_RETURN(const NodeRef six,
                            editor.AddNode(relu.function(), Cat(relu.name(), "/six"), "Const", {},
                                           {{"value", Tensor::Scalar(6.0F)}}));
  GRAPHKIT_ASSIGN_OR_RETURN(
      const NodeRef cap,
      editor.AddNode(relu.function(), Cat(relu.name(), "/cap"), "Minimum", {relu, six}));
  return editor.ReplaceUses(relu, cap);
}

TEST(Rewriting, InsertsNodes) {
  ModelEditor editor = Must(ModelEditor::Create(Must(Model::Load("testdata/keras/dense"))));
  for (const NodeRef& node : editor.Nodes()) {
    if (node.op() == "Relu") Must(CapAtSix(editor, node));
  }
  EXPECT_THAT(
      editor.Finish(),
      AllOf(HasNode(OpIs("MatMul"), HasInput(NodeWith(OpIs("Minimum"), HasInput(OpIs("Relu"))))),
            Not(HasNode(OpIs("MatMul"), HasInput(OpIs("Relu"))))));
}

TEST(Container, Expressions) {
  TensorContainer<Cpu, 2, float> x({32, 64}, 1.0F), w({10, 64}, 0.5F), y({32, 10});
  TensorContainer<Cpu, 1, float> bias({10}, 0.1F);

  y = Dot(x, w.T()) + Broadcast<1>(bias, y.shape());
  y = Map([](float v) { return std::max(v, 0.0F); }, y);
  bias -= SumAlong<0>(y) / 32;
  EXPECT_NEAR(bias[0], -32, 1e-4);
}

TEST(Layouts, Conversions) {
  const Tensor image = Random({1, 4, 5, 3}), filter = Random({3, 3, 3, 8});
  const Tensor out = Must(Tensor::Allocate(DType::kFloat32, {1, 3, 4, 5}));
  const auto planar = NHWCToNCHW(image);
  const auto status = NHWCToNCHW(image, out);
  const auto shape = NHWCToNCHW(Shape{-1, 224, 224, 3});
  const auto strides = NHWCToNCHW(std::vector{1, 2, 2, 1});
  const auto packed = ConvertLayout(filter, Layout::kHWIO, Layout::kOIHW_VECT_I,
                                    {.lanes = 32, .pad_channels = true});
  Must(status);
  EXPECT_THAT(planar, TensorEq(out));
  EXPECT_EQ(ToString(Must(shape)), "[?,3,224,224]");
  EXPECT_THAT(Must(strides), ElementsAre(1, 1, 2, 2));
  EXPECT_EQ(Must(packed).shape(), Shape({8, 1, 3, 3, 32}));
}

TEST(Layouts, MemoryFormats) {
  std::vector<float> buffer(size_t{224} * 224 * 3);
  float* pixels = buffer.data();
  Tensor x =
      *BorrowInFormat(DType::kFloat32, {1, 3, 224, 224}, MemoryFormat::kChannelsLast, pixels);
  const auto format = MemoryFormatOf(x);
  const auto copy = ToMemoryFormat(x, MemoryFormat::kContiguous);
  EXPECT_EQ(format, MemoryFormat::kChannelsLast);
  EXPECT_EQ(MemoryFormatOf(Must(copy)), MemoryFormat::kContiguous);
}

GRAPHKIT_TEST_F(SparseTest, Doubles) {
  const CooTensor x = Generate({4, 5, 2}, /*sparse_dim=*/2, /*nnz=*/6);
  EXPECT_THAT(Add(x, x), AllOf(IsCoalesced(), TensorEq(Mul(PlainToDense(x), 2))));
}

TEST(Testing, OpTestCase) {
  ExpectPasses({.op = "TopKV2",
                .inputs = {{1.0, 4.0, 2.0}, 2},
                .outputs = {TensorNear({4, 2}), TensorEq({1, 2})}});
}

GRAPHKIT_TEST(DenseTest, AddsBias) {
  const Expr x = Feed({{1.0, 2.0}});
  EXPECT_THAT(Relu(MatMul(x, {{1, -1}, {1, -1}}) + 0.5), TensorNear({{3.5, 0}}));
}

GRAPHKIT_TEST(LoopTest, Counts, .control_flow = {ControlFlow::kV1, ControlFlow::kV2},
              .parameters = {{"dtype", {DType::kInt32, DType::kInt64}}}, .check_leaks = true) {
  const Expr start = Constant(0, Param<DType>("dtype"));
  const Exprs end = While([](const Exprs& i) { return i[0] < 5; },
                          [](const Exprs& i) { return i[0] + 1; }, {start});
  EXPECT_THAT(end[0], TensorEq(5));
}

// These need a reader's own model, data or GPU, so they are only compiled.

[[maybe_unused]] void CheckGraphs(const Model& graph, const Model& expected,
                                  Model (*Rewrite)(const Model&)) {
  EXPECT_THAT(graph, EqualsGraph(expected, {.ignore_names = true, .weight_atol = 1e-6}));
  EXPECT_THAT(graph, HasOps({{"conv1", "Conv2D"}}));
  EXPECT_THAT(graph, AllOf(Not(ContainsOp("Identity")), HasOpCount("Conv2D", 53)));
  EXPECT_THAT(graph, HasNode(OpIs("Relu"), InputsAre(NodeWith(OpIs("BiasAdd"))),
                             HasAttr("T", DType::kFloat32)));
  EXPECT_THAT(Rewrite(graph), EqualsGraph(expected, {.ignore_names = true}));
  EXPECT_THAT(Rewrite(graph), ComputesSameAs(graph));
}

[[maybe_unused]] absl::Status FindCauses(const Model& before, const Model& after) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Diff diff,
                            CompareRuns(before, after, {.shapes = {{"image", {8, 224, 224, 3}}}}));
  for (const RunDiff::Cause& cause : diff.run->causes) std::cout << cause.a << "\n";
  return absl::OkStatus();
}

[[maybe_unused]] absl::StatusOr<Feeds> Serve(const Model& model, const Tensor& image) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session, Session::Create(model, {.threads = 4}));
  GRAPHKIT_ASSIGN_OR_RETURN(auto outputs,
                            session.RunSignature("serving_default", {{"image", image}}));
  return outputs;
}

[[maybe_unused]] absl::StatusOr<Tensor> UseAGpu(const Model& model, const Tensor& image) {
  const auto session = Session::Create(model, {.device = "gpu:1"});
  const EagerScope eager({.session = {.device = "gpu"}});
  GRAPHKIT_ASSIGN_OR_RETURN(Device * gpu, FindDevice("gpu"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor there, image.To(gpu));
  return NHWCToNCHW(there);
}

[[maybe_unused]] absl::StatusOr<Shape> MultiplySparse(const Tensor& indices, const Tensor& values,
                                                      const Tensor& dense) {
  GRAPHKIT_ASSIGN_OR_RETURN(const CooTensor a,
                            CooTensor::Make(indices, values, {.shape = Shape{1000, 500}}));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor y, MatMul(a, dense));
  return y.shape();
}

std::string Squeezed(absl::string_view code) {
  std::string squeezed;
  for (const absl::string_view line : absl::StrSplit(code, '\n'))
    std::ranges::remove_copy(line.substr(0, line.find("//")), std::back_inserter(squeezed), ' ');
  return squeezed;
}

TEST(Manual, HasNoCodeThatIsNotCompiled) {
  std::string compiled;
  for (const char* file :
       {"examples/manual_test.cc", "examples/compare_and_run.cc", "examples/swap_activation.cc",
        "examples/swap_activation.h", "examples/swap_activation_test.cc"})
    compiled += Squeezed(Contents(file));
  std::vector<fs::path> pages = {"README.md", "CONTRIBUTING.md"};
  std::ranges::copy(fs::directory_iterator("docs"), std::back_inserter(pages));
  int lines = 0;
  for (const fs::path& page : pages) {
    const std::string text = Contents(page);
    bool in_code = false;
    for (const absl::string_view line : absl::StrSplit(text, '\n')) {
      if (absl::StartsWith(line, "```")) {
        in_code = line == "```cpp";
      } else if (in_code) {
        EXPECT_TRUE(absl::StrContains(compiled, Squeezed(line))) << page << ": " << line;
        ++lines;
      }
    }
  }
  EXPECT_GT(lines, 50);
}

}  // namespace
}  // namespace graphkit::test
