// The fusions that look for a formula, on the CPU, against the same graph run op by op.
#include "graphkit/kernels/cpu/gemm.h"
#include "graphkit/testing/internal/networks.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using Body = std::function<Expr(const Exprs&)>;

Session SessionOf(const std::vector<Tensor>& inputs, const Body& body,
                  const SessionOptions& options) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  Exprs x;
  for (const Tensor& input : inputs)
    x.push_back(Placeholder(Cat("x", x.size()), input.dtype(), input.shape()));
  Identity(body(x)).Named("y");
  return Must(graph.CreateSession(options));
}

Feeds FeedsOf(const std::vector<Tensor>& inputs) {
  Feeds feeds;
  for (const Tensor& input : inputs) feeds.emplace(Cat("x", feeds.size()), input);
  return feeds;
}

// Checks the result, and gives the plans.
std::string Plans(const std::vector<Tensor>& inputs, const Body& body) {
  const Feeds feeds = FeedsOf(inputs);
  const Tensor expected = Must(SessionOf(inputs, body, {.optimize = false}).Run(feeds, {"y"}))[0];
  const Session session = SessionOf(inputs, body, {});
  std::vector<std::string> plans;
  for (int run = 0; run < 2; ++run) {
    EXPECT_THAT(Must(session.Run(feeds, {"y"}, {.plans = &plans}))[0],
                TensorNear(expected, {.rtol = 1e-4, .atol = 1e-5}));
  }
  return std::accumulate(plans.begin(), plans.end(), std::string());
}

std::string PlansOf(const std::function<Expr(const Expr&)>& function) {
  const Tensor x = Random({5, 41}, {.low = -12, .high = 12});
  std::ranges::copy(std::array{NAN, INFINITY, -INFINITY, 0.0F, 1e20F, -1e20F},
                    x.mutable_data<float>().begin());
  return Plans({x}, [&](const Exprs& v) { return function(v[0]); });
}

constexpr double kRootHalf = std::numbers::sqrt2 / 2;
constexpr double kSlope = 0.7978845608028654;

TEST(Activations, TakeEmptyTensors) {
  for (const Shape& shape : {Shape{0, 4}, Shape{4, 0}})
    EXPECT_THAT(Plans({Random(shape)}, [](const Exprs& x) { return Gelu(x[0]); }),
                Not(HasSubstr("_Gelu")));
}

TEST(Activations, AreFoundHoweverTheyAreSpelt) {
  EXPECT_THAT(PlansOf(Gelu), HasSubstr("_Gelu"));
  EXPECT_THAT(PlansOf([](const Expr& x) { return 0.5 * x * (1 + Erf(kRootHalf * x)); }),
              HasSubstr("_Gelu"));
  EXPECT_THAT(PlansOf([](const Expr& x) { return x * 0.5 * CallOp("Erfc", {-x * kRootHalf}); }),
              HasSubstr("_Gelu"));
  EXPECT_THAT(PlansOf([](const Expr& x) {
                return x / 2 * (1 + Tanh(kSlope * (x + 0.044715 * Pow(x, 3))));
              }),
              HasSubstr("_TanhGelu"));
  EXPECT_THAT(PlansOf([](const Expr& x) {
                return x * (Tanh(x * kSlope * (1 + 0.044715 * Square(x))) + 1) * 0.5;
              }),
              HasSubstr("_TanhGelu"));
  EXPECT_THAT(PlansOf([](const Expr& x) { return Sigmoid(x) * x; }), HasSubstr("_Swish"));
  EXPECT_THAT(PlansOf([](const Expr& x) { return Gelu(x * 0.5 + 1); }),
              HasSubstr(R"("Add","Gelu"])"));
}

// A comparison of two models must still see that one of them has such a slip.
TEST(Activations, ThatAreSlightlyOffStayAsTheyAre) {
  EXPECT_THAT(PlansOf([](const Expr& x) { return 0.5 * x * (1 + Erf(0.7071 * x)); }),
              Not(HasSubstr("Gelu")));
  EXPECT_THAT(PlansOf([](const Expr& x) { return 0.5 * x * (1 - Erf(kRootHalf * x)); }),
              Not(HasSubstr("Gelu")));
  EXPECT_THAT(
      PlansOf([](const Expr& x) { return x / 2 * (1 + Tanh(kSlope * (x + 0.0447 * Pow(x, 3)))); }),
      Not(HasSubstr("Gelu")));
  EXPECT_THAT(PlansOf([](const Expr& x) { return Sigmoid(x * 1.702) * x; }),
              Not(HasSubstr("Swish")));
  EXPECT_THAT(PlansOf([](const Expr& x) {
                const Expr half = 0.5 * x;
                return CallOp("AddN", {half, x * x, half * Erf(kRootHalf * x)});
              }),
              Not(HasSubstr("Gelu")));
}

TEST(Activations, JoinTheProductBeforeThem) {
  const Tensor weights = Weights({9, 35});
  EXPECT_THAT(Plans({Random({7, 9})}, [&](const Exprs& v) { return Gelu(MatMul(v[0], weights)); }),
              HasSubstr(R"(activation="Gelu")"));
}

class OwnKernels : public ::testing::Test {
  void SetUp() override {
    if (cpu::GemmLanes() == 0) GTEST_SKIP() << "these fusions need AVX2";
  }
};
using TiledAttention = OwnKernels;
using ListProducts = OwnKernels;

Expr Scores(const Exprs& x) { return BatchMatMul(x[0], x[1], {.transpose_b = true}); }

TEST_F(TiledAttention, TakesAnyLengthAndDepth) {
  struct Sizes {
    int64_t batch, queries, keys, depth, value_depth;
  };
  for (const auto& [batch, queries, keys, depth, value_depth] :
       {Sizes{1, 1, 1, 2, 2}, {3, 49, 17, 5, 7}, {2, 100, 513, 64, 70}, {1, 5, 1500, 8, 3}}) {
    const std::vector x = {Random({batch, queries, depth}), Random({batch, keys, depth}),
                           Random({batch, keys, value_depth})};
    const Body body = [](const Exprs& v) { return BatchMatMul(Softmax(Scores(v) * 3), v[2]); };
    EXPECT_THAT(Plans(x, body), HasSubstr("by attention")) << keys;
  }
}

TEST_F(TiledAttention, TakesMasksThatHideWholeTilesOrRowsAndPassesNanOn) {
  constexpr int64_t kKeys = 1100;
  const Tensor bias = Random({2, 1, kKeys});
  std::ranges::fill(bias.mutable_data<float>().first(kKeys - 3), -INFINITY);
  const Tensor keeps = Random({9, kKeys}, {.dtype = DType::kBool});
  std::ranges::fill(keeps.mutable_data<bool>().first(kKeys), false);
  const std::vector x = {Random({2, 9, 8}), Random({2, kKeys, 8}), Random({2, kKeys, 4}), bias,
                         keeps};
  x[0].mutable_data<float>()[20] = NAN;
  x[0].mutable_data<float>()[100] = INFINITY;
  for (const Body& mask :
       std::vector<Body>{[](const Exprs& v) { return v[3] + Scores(v) * 0.5; },
                         [](const Exprs& v) { return Select(v[4], Scores(v), -INFINITY) - 2; },
                         [](const Exprs& v) { return Select(v[4], -1e4, Scores(v)) + v[3]; }}) {
    EXPECT_THAT(Plans(x, [&](const Exprs& v) { return BatchMatMul(Softmax(mask(v)), v[2]); }),
                HasSubstr("by attention"));
  }
}

TEST_F(TiledAttention, NeedsNoRoomForAllTheScores) {
  const std::vector x = {Random({4096, 4}), Random({4096, 4})};
  const Body body = [](const Exprs& v) { return BatchMatMul(Softmax(Scores(v)), v[1]); };
  constexpr int64_t kMostBytes = 8 << 20;  // An eighth of the scores.
  Must(SessionOf(x, body, {.max_memory = kMostBytes}).Run(FeedsOf(x), {"y"}));
  EXPECT_THAT(
      SessionOf(x, body, {.optimize = false, .max_memory = kMostBytes}).Run(FeedsOf(x), {"y"}),
      FailsWith(HasSubstr("the limit")));
}

// A recurrent layer. At each step it reads the item of x[0] whose index x[1] has.
Body Recurrent(const Tensor& weights, bool overwrites = false) {
  return [=](const Exprs& x) {
    const Shape item = {x[0].shape()[1], x[0].shape()[2]};
    const Tensor sizes = Tensor::Of<int32_t>({2}, {-1, -1});
    const auto step = [&](const Exprs& v) {
      const Expr read = CallOp("TensorListGetItem", {v[2], Gather(x[1], v[0]), sizes},
                               {{"element_dtype", DType::kFloat32}});
      const Expr state = Tanh(MatMul(read, weights) + v[1] * 0.9);
      return Exprs{
          v[0] + 1, state,
          overwrites ? CallOp("TensorListSetItem", {v[2], Gather(x[1], v[0]) + 1, state}) : v[2]};
    };
    return While([&](const Exprs& v) { return v[0] < x[1].shape()[0]; }, step,
                 {0, Must(Tensor::Zeros(DType::kFloat32, {item[0], weights.dim(1)})),
                  CallOp("TensorListFromTensor", {x[0], sizes})})[1];
  };
}

Tensor Indices(const std::vector<int32_t>& values) {
  return Tensor::Of({std::ssize(values)}, values);
}

TEST_F(ListProducts, GiveTheSameInAnyOrderOfReading) {
  std::vector<int32_t> forward(300);
  std::iota(forward.begin(), forward.end(), 0);
  for (const Tensor& order : {Indices(forward), Indices({forward.rbegin(), forward.rend()}),
                              Indices({0, 1, 2, 2, 1, 298, 299, 0, 70, 71, 135, 136})}) {
    for (const int64_t batch : {1, 3})
      EXPECT_THAT(Plans({Random({300, batch, 6}), order}, Recurrent(Weights({6, 19}))),
                  HasSubstr("_ItemProduct"));
  }
}

TEST_F(ListProducts, SeeAListThatChanges) {
  Plans({Random({9, 2, 6}), Indices({0, 1, 2, 3, 4, 5})},
        Recurrent(Weights({6, 6}), /*overwrites=*/true));
}

TEST_F(ListProducts, RefuseAnIndexOutOfRange) {
  for (const int32_t index : {-1, 4}) {
    const std::vector x = {Random({4, 1, 6}), Indices({2, 3, index})};
    EXPECT_THAT(SessionOf(x, Recurrent(Weights({6, 5})), {}).Run(FeedsOf(x), {"y"}),
                FailsWith(HasSubstr(Cat(index))));
  }
}

}  // namespace
}  // namespace graphkit::test
