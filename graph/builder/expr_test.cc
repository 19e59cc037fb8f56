// Op functions, operators and literals.
#include <cmath>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

Tensor ValueOf(const Expr& expr) { return Must(expr.value()); }

GRAPHKIT_TEST(Expr, ReadsAsNumPyDoes) {
  const Expr x = Feed({{1.0, 2.0}, {3.0, 4.0}});
  EXPECT_THAT(Relu(MatMul(x, x) - 10) / 2, TensorEq({{0, 0}, {2.5, 6}}));
  EXPECT_THAT(-x[-1] * Constant({1.0, 0.5}), TensorEq({-3, -2}));
  EXPECT_THAT(!(x > 1 && x <= 3) || x == 2, TensorEq({{true, true}, {false, true}}));
  EXPECT_THAT(Feed({7, -7}) / 2, TensorEq({3, -3}));
  EXPECT_THAT(Feed({7, -7}) % 2, TensorEq({1, 1}));
  EXPECT_THAT(Sum(x), TensorEq(10));
  EXPECT_THAT(Reshape(x, {ShapeOf(x)[0] * 2, -1}), TensorEq({{1}, {2}, {3}, {4}}));
  EXPECT_THAT(Concat(Split(x, 2, 1), 0), TensorEq({{1}, {3}, {2}, {4}}));
  EXPECT_THAT(StringJoin({"a", {"b", "c"}}, "-"), TensorEq({"a-b", "a-c"}));
}

TEST(Expr, ALiteralTakesTheDTypeThatIsCalledFor) {
  EXPECT_EQ((Constant(1, DType::kFloat64) + 0.1).dtype(), DType::kFloat64);
  EXPECT_EQ(ValueOf(Constant(0, DType::kFloat64) + 0.1).data<double>()[0], 0.1);
  EXPECT_EQ((2 * Constant(1, DType::kUInt8)).dtype(), DType::kUInt8);
  EXPECT_EQ(Constant(int64_t{1} << 40).dtype(), DType::kInt64);
  EXPECT_EQ(Arange(0, 1, 0.5).dtype(), DType::kFloat32);
  EXPECT_EQ(Sqrt(4).dtype(), DType::kFloat32);
  EXPECT_EQ(ToString(Constant({})), "int32[0] {}");

  EXPECT_THAT(ToString(Constant(1) + 0.5), HasSubstr("the literal 0.5 does not fit in int32"));
  EXPECT_THAT(ToString(Constant(1, DType::kUInt8) + 256), HasSubstr("does not fit in uint8"));
  EXPECT_THAT(ToString(Constant(1, DType::kUInt64) + -1), HasSubstr("does not fit in uint64"));
  EXPECT_THAT(ToString(Constant(true) && 1), HasSubstr("does not fit in bool"));
  EXPECT_THAT(ToString(Constant({{1, 2}, {3}})), HasSubstr("the shapes [2] and [1]"));
  EXPECT_THAT(ToString(Constant(1) + Constant(1.0)),
              HasSubstr("input 1 (y) is float32, but must be int32"));
}

TEST(Expr, AnErrorNamesTheCallerAndIsPassedOn) {
  const EagerScope eager;
  const Expr a(Random({2, 3}));
  const int line = __LINE__ + 1;
  const Expr product = MatMul(a, a);
  EXPECT_THAT(product.status(),
              FailsWith(Cat(__FILE__, ":", line, ": MatMul(float32[2,3], float32[2,3]): ",
                            "cannot multiply [2,3] by [2,3]: inner dimensions must match")));
  EXPECT_EQ(Split(Softmax(product + 1)[0], 3)[2].status(), product.status());
  EXPECT_EQ(eager.status(), product.status());
  const int sum_line = __LINE__ + 1;
  const Expr sum = a + Transpose(a, {1, 0});
  EXPECT_THAT(sum.status(), FailsWith(HasSubstr(Cat(":", sum_line, ": AddV2("))));
  EXPECT_THAT(ToString(Constant(1) / 0), HasSubstr("integer division by zero"));
}

TEST(Expr, AnyOpCanBeCalledByName) {
  EXPECT_EQ(ToString(CallOp("LeakyRelu", {-4.0}, {{"alpha", 2}})), "float32[] -8");
  EXPECT_EQ(ToString(CallMultiOp("Unique", {{5, 3, 5}})[1]), "int32[3] {0, 1, 0}");
  EXPECT_THAT(ToString(CallOp("Relu7", {1})), HasSubstr("there is no such op; did you mean"));
  EXPECT_THAT(ToString(CallOp("LeakyRelu", {1.0}, {{"alhpa", 2}})),
              HasSubstr(R"(did you mean "alpha")"));
  EXPECT_THAT(ToString(CallOp("LeakyRelu", {1.0}, {{"alpha", "big"}})),
              HasSubstr("expected float"));
  EXPECT_THAT(ToString(CallOp("Spence", {1.0})), HasSubstr("there is no kernel"));
  GraphBuilder graph;
  const GraphScope scope(graph);
  EXPECT_EQ(ToString(CallOp("Spence", {1.0})), R"(float32[...] "Spence:0")");
}

// What the functions add to CallOp() is the order of inputs and the names of attrs.
GRAPHKIT_TEST(Expr, EachFunctionReachesItsOp) {
  const Expr image = Reshape(Arange(0.0, 16), {1, 4, 4, 1});
  const Expr cube = Reshape(image, {1, 2, 2, 4, 1});
  const Expr v = Constant({3.0, 1.0, 2.0, 1.0});
  const Expr one = Constant({1.0});
  const Expr ones = Fill({2, 2, 1, 1}, 1.0);
  const std::vector<std::pair<Expr, std::string>> cases = {
      {Conv2D(image, ones, {.strides = {2}}), "float32[1,2,2,1] {10, 18, 42, 50}"},
      {Conv2D(Reshape(image, {1, 1, 4, 4}), ones, {.dilations = {3}, .data_format = "NCHW"}),
       "float32[1,1,1,1] {30}"},
      {DepthwiseConv2D(image, ones,
                       {.strides = {4}, .explicit_paddings = {0, 0, 1, 0, 0, 0, 0, 0}}),
       "float32[1,1,1,1] {1}"},
      {Conv3D(cube, Fill({2, 2, 4, 1, 1}, 1.0)), "float32[1,1,1,1,1] {120}"},
      {Conv2DTranspose(Fill({1, 1, 1, 1}, 2.0), ones, {1, 2, 2, 1}),
       "float32[1,2,2,1] {2, 2, 2, 2}"},
      {Conv3DTranspose(Fill({1, 1, 1, 1, 1}, 2.0), Fill({2, 1, 1, 1, 1}, 3.0), {1, 2, 1, 1, 1}),
       "float32[1,2,1,1,1] {6, 6}"},
      {MaxPool(image, {4, 2}, {.strides = {2}}), "float32[1,1,2,1] {13, 15}"},
      {AvgPool(image, {4}), "float32[1,1,1,1] {7.5}"},
      {MaxPool3D(cube, {2, 2, 4}) + AvgPool3D(cube, {2, 2, 4}), "float32[1,1,1,1,1] {22.5}"},
      {Max(FusedBatchNorm(image, one, one, one, one, {.epsilon = 3})[0]), "float32[] 8"},
      {Max(LRN(image, {.bias = 4, .alpha = 0})), "float32[] 7.5"},
      {ResizeBilinear(image, {1, 2}, {.align_corners = true}), "float32[1,1,2,1] {0, 3}"},
      {ResizeNearestNeighbor(image, {1, 2}), "float32[1,1,2,1] {0, 2}"},
      {ShapeOf(DepthToSpace(SpaceToDepth(image, 4), 2)), "int32[4] {1, 2, 2, 4}"},
      {ShapeOf(BatchToSpaceND(SpaceToBatchND(image, {2}, {{0, 2}}), {2}, {{1, 0}})),
       "int32[4] {1, 5, 4, 1}"},
      {DataFormatVecPermute({1, 2, 3, 4}, "NHWC", "NCHW") + DataFormatDimMap(3, "NHWC", "NCHW"),
       "int32[4] {2, 5, 3, 4}"},
      {BiasAdd({{1.0}}, one) + LeakyRelu(-2.0, 0.5), "float32[1,1] {1}"},
      {Dequantize(Quantize(v, 0, 255, DType::kQUInt8)[0], 0, 510), "float32[4] {6, 2, 4, 2}"},
      {FakeQuantWithMinMaxVars(v * 1.1, 0, 3, 2), "float32[4] {3, 1, 2, 1}"},
      {TopK(v, 2)[1], "int32[2] {0, 2}"},
      {ArgMax(v, 0, DType::kInt32) + Cast(ArgMin(v, 0), DType::kInt32), "int32[] 1"},
      {Cumsum(v, 0, {.exclusive = true, .reverse = true}), "float32[4] {4, 3, 1, 0}"},
      {Mean(v, 0, {.keep_dims = true}), "float32[1] {1.75}"},
      {SegmentSum(v, {0, 0, 1, 1}) + UnsortedSegmentSum(v, {1, 0, 1, 0}, 2), "float32[2] {6, 8}"},
      {Select(v > 1, ClipByValue(v, 0, 2.5), AddN({v, v})), "float32[4] {2.5, 2, 2, 2}"},
      {BatchMatMul(Reshape(v, {1, 4, 1}), Reshape(v, {4, 1}), {.transpose_a = true}) +
           Einsum("i,i->", {v, v}),
       "float32[1,1,1] {30}"},
      {ComplexAbs(MakeComplex(Constant(3, DType::kFloat64), 4)), "float64[] 5"},
      {Real(Conj(MakeComplex(1, 2))) + Imag(MakeComplex(1, 2)) + Angle(MakeComplex(1, 0)),
       "float32[] 3"},
      {Rint(IRFFT(IFFT(FFT(RFFT(v, 4))), 4)), "float32[4] {3, 1, 2, 1}"},
      {ShapeOf(Mfcc(AudioSpectrogram(Fill({64, 1}, 1.0), 32, 16), 16000)), "int32[3] {1, 3, 13}"},
      {CropAndResize(image, {{0, 0, 1, 1}}, {0}, {1, 1}), "float32[1,1,1,1] {7.5}"},
      {NonMaxSuppression({{0, 0, 1, 1}, {0, 0, 1, 1}}, {0.1, 0.9}, 2)[0], "int32[1] {1}"},
      {OneHot(1, 3), "float32[3] {0, 1, 0}"},
      {SplitV(v, {1, -1})[1], "float32[3] {1, 2, 1}"},
      {Pack({Unpack(v)[0], Slice(v, {2}, {1})[0]}), "float32[2] {3, 2}"},
      {StridedSlice(v, {0}, {0}, {-2}, {.begin_mask = 1, .end_mask = 1}), "float32[2] {1, 1}"},
      {Pad(Pad(one, {{1, 0}}), {{0, 1}}, 7), "float32[3] {0, 1, 7}"},
      {MirrorPad(Reverse(v, {0}), {{1, 0}}), "float32[5] {2, 1, 2, 1, 3}"},
      {ReverseSequence(ExpandDims(v, 0), {2}, 1), "float32[1,4] {1, 3, 2, 1}"},
      {Squeeze(Tile(BroadcastTo(one, {1, 1}), {2, 1}), {1}), "float32[2] {1, 1}"},
      {Gather(v, {2}) + GatherNd(v, Where(v > 2)), "float32[1] {5}"},
      {TensorScatterSub(
           TensorScatterAdd(TensorScatterUpdate(ScatterNd({{0}}, one, {2}), {{1}}, {5}), {{1}},
                            one),
           {{0}}, one),
       "float32[2] {0, 6}"},
      {DynamicStitch({{2, 3}, {0, 1}}, DynamicPartition(v, {0, 0, 1, 1}, 2)),
       "float32[4] {2, 1, 3, 1}"},
      {UniqueWithCounts(v)[2], "int32[3] {1, 2, 1}"},
      {MatrixBandPart(Reshape(v, {2, 2}), 0, -1), "float32[2,2] {3, 1, 0, 1}"},
      {SizeOf(RandomUniform({2, 3})) + RankOf(EnsureShape(Bitcast(v, DType::kInt8), {-1, 4})),
       "int32[] 8"},
      {ShapeN({v, PlaceholderWithDefault(CheckNumerics(one, ""), {-1})})[1], "int32[1] {1}"},
  };
  for (const auto& [expr, expected] : cases) EXPECT_EQ(ToString(Must(Evaluate(expr))), expected);
  EXPECT_THAT(Assert(false, {"too big:", 3}),
              FailsWith(HasSubstr(R"(assertion failed: "too big:" 3)")));
  EXPECT_THAT(DecodeWav("RIFF"), FailsWith(HasSubstr("not a WAV file")));
}

absl::Status WeighCpu(const KernelContext& c) {
  for (int64_t i = 0; float& sum : c.output().mutable_data<float>()) {
    sum = 0;
    for (const Tensor* term : c.inputs()) sum += c.attr<float>("weight") * term->data<float>()[i];
    ++i;
  }
  return absl::OkStatus();
}

TEST(Expr, AnOpOfOnesOwnWorksInEveryContext) {
  static const absl::Status registered = RegisterOp(
      {.name = "Weigh", .shape = SameShape, .cpu = WeighCpu},
      {.inputs = {"terms: N * float32"}, .outputs = {"sum: float32"}, .attrs = {{"weight", 2.0}}});
  Must(registered);
  const TracedFunction weigh("weigh", [](const Exprs& in) { return CallOp("Weigh", in) + 1; });
  EXPECT_EQ(ToString(CallOp("Weigh", {1, 2}, {{"weight", 10}})), "float32[] 30");
  EXPECT_EQ(ToString(weigh({1.0, 2.0})[0]), "float32[] 7");

  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr x = Placeholder("x", DType::kFloat32, {-1});
  const Expr y = CallOp("Weigh", {weigh({x})[0]});
  EXPECT_EQ(y.shape(), Shape{-1});
  const Session session = Must(Session::Create(Must(graph.ToModel(ModelKind::kGraphDef))));
  EXPECT_THAT(
      Must(session.Run({{"x", Tensor::Of<float>({1}, {3})}}, {y.name()}))[0].ToVector<float>(),
      ElementsAre(14));
}

TEST(Expr, HostCodeRunsInAGraphThatOutlivesItsBuilder) {
  int calls = 0;
  const auto build = [&](const Spec& promised) {
    GraphBuilder graph;
    const GraphScope scope(graph);
    const auto root = [&](const std::vector<Tensor>& in) -> absl::StatusOr<std::vector<Tensor>> {
      ++calls;
      GRAPHKIT_REQUIRE(in[0].data<float>()[0] >= 0, "negative");
      return std::vector{Tensor::Scalar(std::sqrt(in[0].data<float>()[0]))};
    };
    (HostCall(root, {Placeholder("x", DType::kFloat32, {}) * 4}, {promised})[0] + 1).Named("y");
    return Must(graph.ToModel());
  };
  const auto run = [](const Model& model, float x) {
    return Must(Session::Create(model)).Run({{"x", Tensor::Scalar(x)}}, {"y"});
  };
  const Model model = build({DType::kFloat32, {}});
  EXPECT_THAT(Must(run(model, 4))[0], TensorEq(Tensor::Scalar(5.0F)));
  EXPECT_THAT(run(model, -1),
              FailsWith(R"(graph: node "GraphkitHostCall" (GraphkitHostCall): negative)"));
  EXPECT_THAT(run(build({DType::kFloat32, {9}}), 1),
              FailsWith(HasSubstr("result 0 is float32[], but must be float32[9]")));
  EXPECT_EQ(calls, 3);
  const Model reloaded = ModelOf(std::string(build({DType::kFloat32, {}}).binary()));
  EXPECT_THAT(run(reloaded, 1), FailsWith(HasSubstr("its C++ function is not in this process")));
}

}  // namespace
}  // namespace graphkit::test
