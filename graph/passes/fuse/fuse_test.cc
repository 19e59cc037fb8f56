#include <random>

#include "graphkit/graph/exec/session.h"
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string Conv(const std::string& name, const std::string& input, int size,
                 const char* padding = "SAME") {
  return ConstText(name + "/w",
                   Random({size, size, 8, 8}, {.seed = std::hash<std::string>{}(name)})) +
         OpText(name, "Conv2D", {input, name + "/w"},
                {{"strides", "list { i: [1, 1, 1, 1] }"}, {"padding", Cat("s: '", padding, "'")}});
}

std::string WithConstant(const std::string& name, const std::string& op, const std::string& input,
                         const Tensor& constant) {
  return ConstText(name + "/c", constant) + OpText(name, op, {input, name + "/c"});
}

std::string BatchNorm(const std::string& name, const std::string& input,
                      const std::string& op = "FusedBatchNormV3") {
  return ConstText(name + "/p", Random({8}, {.seed = 1})) +
         ConstText(name + "/q", Random({8}, {.seed = 2})) +
         OpText(name + "/v", "Square", {name + "/q"}) +
         OpText(name, op, {input, name + "/p", name + "/q", name + "/p", name + "/v"},
                {{"is_training", "b: false"}, {"epsilon", "f: 0.5"}});
}

// Checks that optimising changes no result, and returns the steps that it leaves.
std::vector<std::string> Steps(const std::string& graph, const std::vector<std::string>& fetches,
                               const Shape& shape = {2, 8, 8, 8}) {
  const Model model = ModelOf(PlaceholderText("x") + graph);
  const Feeds feeds = {{"x", Random(shape, {.seed = 7})}};
  std::vector<StepProfile> profile;
  std::vector<std::string> plans;  // Asking for them turns the verifier on.
  const std::vector<Tensor> fused = Must(
      Must(Session::Create(model)).Run(feeds, fetches, {.profile = &profile, .plans = &plans}));
  const std::vector<Tensor> by_onednn =
      Must(Must(Session::Create(model, {.kernels = CpuKernels::kOneDnn})).Run(feeds, fetches));
  const std::vector<Tensor> plain =
      Must(Must(Session::Create(model, {.mode = RunMode::kEager})).Run(feeds, fetches));
  for (size_t i = 0; i < fetches.size(); ++i) {
    EXPECT_THAT(fused[i], TensorNear(plain[i], {.rtol = 1e-4, .atol = 1e-3})) << fetches[i];
    EXPECT_THAT(by_onednn[i], TensorNear(plain[i], {.rtol = 1e-4, .atol = 1e-3})) << fetches[i];
  }
  std::vector<std::string> ops;
  ops.reserve(profile.size());
  for (const StepProfile& step : profile) ops.push_back(step.op);
  return ops;
}

TEST(Fuse, TakesTheWholeChain) {
  const std::string graph =
      WithConstant("pad", "Pad", "x", Tensor::Of<int32_t>({4, 2}, {0, 0, 1, 1, 2, 0, 0, 0})) +
      Conv("conv", "pad", 3, "VALID") +
      WithConstant("bias", "BiasAdd", "conv", Random({8}, {.seed = 3})) +
      BatchNorm("norm", "bias") + OpText("id", "Identity", {"norm"}) +
      OpText("sum", "AddV2", {"x", "id"}) + OpText("y", "Relu", {"sum"});
  EXPECT_THAT(Steps(graph, {"y"}), ElementsAre("Pad+Conv2D+BiasAdd+FusedBatchNormV3+AddV2+Relu"));
}

TEST(Fuse, TakesBatchNormSpeltOut) {
  const std::string graph =
      Conv("conv", "x", 1) + WithConstant("a", "Sub", "conv", Random({1, 1, 1, 8}, {.seed = 1})) +
      WithConstant("b", "RealDiv", "a", Tensor::Scalar(3.0F)) + OpText("c", "Sub", {"a/c", "b"}) +
      OpText("d", "Mul", {"a/c", "c"}) + OpText("y", "Relu6", {"d"});
  EXPECT_THAT(Steps(graph, {"y"}), ElementsAre("Conv2D+Sub+RealDiv+Sub+Mul+Relu6"));
}

TEST(Fuse, TreatsAMatrixProductAlike) {
  const std::string graph = ConstText("w", Random({3, 5}, {.seed = 1})) +
                            OpText("p", "MatMul", {"x", "w"}, {{"transpose_b", "b: true"}}) +
                            WithConstant("b", "Mul", "p", Random({3}, {.seed = 2})) +
                            OpText("y", "Tanh", {"b"});
  EXPECT_THAT(Steps(graph, {"y"}, {4, 5}), ElementsAre("MatMul+Mul+Tanh"));
}

TEST(Fuse, StopsAtAValueThatIsWantedElsewhere) {
  const std::string graph = Conv("conv", "x", 1) + BatchNorm("norm", "conv", "FusedBatchNormV2") +
                            OpText("y", "Relu", {"norm"});
  EXPECT_THAT(Steps(graph, {"y", "norm"}), ElementsAre("Conv2D+FusedBatchNormV2", "Relu"));
  EXPECT_THAT(Steps(graph, {"y", "norm:1"}), ElementsAre("Conv2D", "FusedBatchNormV2", "Relu"));
  EXPECT_THAT(Steps(graph + OpText("z", "Mul", {"y", "conv"}), {"z"}),
              ElementsAre("Conv2D", "FusedBatchNormV2", "Relu+Mul"));
}

TEST(Fuse, LeavesWhatIsNotPerChannelOrNotFinite) {
  const std::string conv = Conv("conv", "x", 1);
  EXPECT_THAT(Steps(conv + WithConstant("y", "Mul", "conv", Random({8, 1}, {.seed = 1})), {"y"}),
              ElementsAre("Conv2D", "Mul"));
  EXPECT_THAT(Steps(conv + WithConstant("y", "RealDiv", "conv", Tensor::Scalar(0.0F)), {"y"}),
              ElementsAre("Conv2D", "RealDiv"));
  EXPECT_THAT(Steps(conv + ConstText("b", Random({8}, {.seed = 1})) +
                        OpText("y", "BiasAdd", {"conv", "b"}, {{"data_format", "s: 'NCHW'"}}),
                    {"y"}),
              ElementsAre("Conv2D", "BiasAdd"));
}

TEST(Fuse, TakesSwishAndLooksThroughAReshape) {
  const std::string graph = WithConstant("p", "MatMul", "x", Random({5, 6})) +
                            WithConstant("r", "Reshape", "p", Tensor::Of<int32_t>({3}, {4, 2, 3})) +
                            WithConstant("b", "AddV2", "r", Random({2, 3})) +
                            OpText("s", "Sigmoid", {"b"}) + OpText("y", "Mul", {"s", "b"});
  EXPECT_THAT(Steps(graph, {"y"}, {4, 5}), ElementsAre("MatMul+Reshape+AddV2+Sigmoid+Mul"));
  EXPECT_THAT(Steps(graph, {"y", "s"}, {4, 5}),
              ElementsAre("MatMul+Reshape+AddV2", "Sigmoid", "Sigmoid+Mul"));
}

TEST(Fuse, TakesAnEinsumThatIsAProduct) {
  const auto einsum = [](const char* equation, const Shape& weights) {
    return ConstText("w", Random(weights)) +
           OpText("e", "Einsum", {"x", "w"}, {{"equation", Cat("s: '", equation, "'")}}) +
           OpText("y", "Relu", {"e"});
  };
  EXPECT_THAT(Steps(einsum("abc,cde->abde", {4, 2, 5}), {"y"}, {2, 3, 4}),
              ElementsAre("Einsum+Relu"));
  EXPECT_THAT(Steps(einsum("...bc,bcd->...d", {3, 4, 5}), {"y"}, {2, 3, 4}),
              ElementsAre("Einsum+Relu"));
  EXPECT_THAT(Steps(einsum("abc,cde->abed", {4, 5, 5}), {"y"}, {2, 3, 4}),
              ElementsAre("Einsum", "Relu"));
}

TEST(Fuse, JoinsALargeExpansionToItsOnlyUser) {
  const AttrTexts window = {{"strides", "list { i: [1, 1, 1, 1] }"}, {"padding", "s: 'SAME'"}};
  const std::string graph = ConstText("w", Random({1, 1, 2, 16})) +
                            OpText("e", "Conv2D", {"x", "w"}, window) +
                            ConstText("d", Random({3, 3, 16, 1})) +
                            OpText("y", "DepthwiseConv2dNative", {"e", "d"}, window);
  const Shape tall = {1, 2048, 5, 2};
  EXPECT_EQ(Steps(graph, {"y"}, tall).size(), cpu::GemmLanes() > 0 ? 1 : 2);
  EXPECT_EQ(Steps(graph, {"y", "e"}, tall).size(), 2);
  EXPECT_EQ(Steps(graph, {"y"}, {1, 8, 5, 2}).size(), 2);
}

TEST(Fuse, UsesNoKernelOfOursIfOneDnnIsAskedFor) {
  const AttrTexts window = {{"strides", "list { i: [1, 1, 1, 1] }"}, {"padding", "s: 'SAME'"}};
  const Model model =
      ModelOf(PlaceholderText("x") + ConstText("w", Random({1, 1, 2, 16})) +
              OpText("a", "Conv2D", {"x", "w"}, window) + ConstText("d", Random({3, 3, 16, 1})) +
              OpText("b", "DepthwiseConv2dNative", {"a", "d"}, window) +
              ConstText("v", Random({3, 3, 16, 16})) + OpText("c", "Conv2D", {"b", "v"}, window) +
              ConstText("m", Random({16, 4})) + OpText("y", "BatchMatMulV2", {"c", "m"}));
  std::vector<StepProfile> profile;
  Must(Must(Session::Create(model, {.kernels = CpuKernels::kOneDnn}))
           .Run({{"x", Random({1, 512, 20, 2})}}, {"y"}, {.profile = &profile}));
  ASSERT_EQ(profile.size(), 4);
  // oneDNN's names are such as "jit:avx2".
  for (const StepProfile& step : profile) EXPECT_THAT(step.kernel, HasSubstr(":"));
}

TEST(Fuse, MakesOnePassOfLayerNorm) {
  const auto mean = [](const std::string& name, const std::string& input, int32_t axis) {
    return ConstText(name + "/axis", Tensor::Scalar(axis)) +
           OpText(name, "Mean", {input, name + "/axis"}, {{"keep_dims", "b: true"}});
  };
  const std::string rest = OpText("c", "Sub", {"x", "m"}) + OpText("s", "Square", {"c"}) +
                           mean("v", "s", -1) + OpText("r", "Rsqrt", {"v"}) +
                           OpText("n", "Mul", {"c", "r"}) +
                           WithConstant("y", "Mul", "n", Random({33}));
  const Shape shape = {70, 33, 33};
  EXPECT_THAT(Steps(mean("m", "x", -1) + rest, {"y"}, shape),
              ElementsAre("Mean+Sub+Square+Mean+Rsqrt+Mul+Mul"));
  EXPECT_THAT(Steps(mean("m", "x", -1) + rest, {"y", "c"}, shape),
              ElementsAre("Mean+Sub", "Square+Mean+Rsqrt+Mul+Mul"));
  EXPECT_THAT(Steps(mean("m", "x", 1) + rest, {"y"}, shape),
              ElementsAre("Mean", "Sub", "Square+Mean+Rsqrt+Mul+Mul"));
}

TEST(Fuse, RandomBroadcastsKeepTheirResults) {
  const std::vector<Shape> shapes = {{},       {17},      {1, 17},    {17, 1},
                                     {17, 17}, {3, 1, 1}, {3, 17, 1}, {1, 1, 1, 17}};
  const std::array ops = {"AddV2", "Sub", "Mul", "Maximum"};
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> values = {"x"};
    std::string graph;
    for (int i = 0; i < 9; ++i) {
      const std::string name = Cat("n", i);
      const char* op = ops.at(random() % ops.size());
      const std::array choices = {
          OpText(name, op, {values[random() % values.size()], values.back()}),
          WithConstant(name, op, values.back(),
                       Random(shapes[random() % shapes.size()], {.seed = i})),
          OpText(name, "Tanh", {values.back()}),
          ConstText(name + "/axis", Tensor::Scalar(-1 - static_cast<int32_t>(random() % 2))) +
              OpText(name, "Mean", {values.back(), name + "/axis"}, {{"keep_dims", "b: true"}})};
      graph += choices.at(random() % choices.size());
      values.push_back(name);
    }
    Steps(graph, {values.back(), values[random() % values.size()]}, {3, 17, 17});
  }
}

TEST(Simplify, DropsOnlyWhatChangesNothing) {
  const auto steps = [](const char* op, const Tensor& operand) {
    return Steps(WithConstant("a", op, "x", operand) + OpText("y", "Softmax", {"a"}), {"y"}, {3, 3})
        .size();
  };
  EXPECT_EQ(steps("Mul", Tensor::Scalar(1.0F)), 1);
  EXPECT_EQ(steps("Mul", Tensor::Of<float>({1, 1, 1}, {1})), 2);
  EXPECT_EQ(steps("Transpose", Tensor::Of<int32_t>({2}, {0, 1})), 1);
  EXPECT_EQ(steps("Transpose", Tensor::Of<int32_t>({2}, {1, 0})), 2);
}

// Shared inputs, views and residuals in any mix: what reuses memory must not overwrite a live
// value.
TEST(Fuse, RandomNetworksKeepTheirResults) {
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::vector<std::string> values = {"x"};
    std::string graph =
        ConstText("flat", Tensor::Of<int32_t>({1}, {-1})) + OpText("shape", "Shape", {"x"});
    for (int i = 0; i < 14; ++i) {
      const auto recent = [&] {
        return values[values.size() - 1 - random() % std::min<size_t>(values.size(), 3)];
      };
      const std::string name = Cat("n", i);
      const std::string a = recent();
      const std::string b = recent();
      const std::vector<std::string> choices = {
          Conv(name + "/conv", a, 3) +
              WithConstant(name, "Mul", name + "/conv", Tensor::Scalar(0.2F)),
          Conv(name, a, 1),
          OpText(name, "AddV2", {a, b}),
          OpText(name, "AddV2", {b, a}),
          OpText(name, "Maximum", {a, b}),
          OpText(name, "Elu", {a}),
          OpText(name, "Sigmoid", {a}),
          BatchNorm(name, a),
          OpText(name + "/flat", "Reshape", {a, "flat"}) +
              OpText(name, "Reshape", {name + "/flat", "shape"})};
      graph += choices[random() % choices.size()];
      values.push_back(name);
    }
    Steps(graph, {values.back(), values[random() % values.size()]});
  }
}

// The tolerance is that of `graphdiff --run`, which sums near zero meet only if they round alike.
TEST(Fuse, RawPixelsGiveTheUnoptimisedResult) {
  const Model model = ModelOf(
      PlaceholderText("x") + ConstText("w", Random({3, 3, 32, 32}, {.low = -0.1, .high = 0.1})) +
      OpText("y", "Conv2D", {"x", "w"},
             {{"strides", "list { i: [1, 1, 1, 1] }"}, {"padding", "s: 'SAME'"}}));
  const Feeds feeds = {{"x", Random({1, 24, 24, 32}, {.low = 0, .high = 255})}};
  const auto run = [&](bool optimize) {
    return Must(Must(Session::Create(model, {.optimize = optimize})).Run(feeds, {"y"}))[0];
  };
  EXPECT_THAT(run(true), TensorNear(run(false), {.rtol = 1e-4, .atol = 1e-5}));
}

}  // namespace
}  // namespace graphkit::test
