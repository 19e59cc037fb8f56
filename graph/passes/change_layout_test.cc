#include "graphkit/graph/passes/change_layout.h"

#include <random>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/testing/internal/recorded_cases.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::Each;
using ::testing::IsEmpty;
using ::testing::Not;

// Of the convolutions, in functions too.
std::vector<std::string> Formats(const Model& model) {
  const MetaGraph& meta = model.meta_graphs()[0];
  std::vector<std::string> formats;
  const auto look = [&](const Graph& graph, const std::string& prefix) {
    for (const Node& node : graph.nodes()) {
      if (node.op == "Conv2D")
        formats.push_back(Must(SummarizeNode(model, Cat(prefix, node.name))).attrs["data_format"]);
    }
  };
  look(meta.graph(), "");
  for (const Function& function : meta.functions()) look(function.body, function.name + "/");
  return formats;
}

int64_t Transposes(const Model& model) { return Must(Summarize(model)).all_ops["Transpose"]; }

// Goes to NCHW and back, and returns how many Transpose nodes each step has.
std::pair<int64_t, int64_t> CheckBothWays(const Model& original, const Feeds& feeds,
                                          const std::vector<std::string>& fetches) {
  const std::vector<Tensor> expected = Must(Must(Session::Create(original)).Run(feeds, fetches));
  const Model first = Must(ChangeLayout(original, Layout::kNCHW));
  const Model last = Must(ChangeLayout(first, Layout::kNHWC));
  EXPECT_THAT(Formats(first), Each(R"("NCHW")"));
  EXPECT_THAT(Formats(last), Each(Not(R"("NCHW")")));
  for (const Model& model : {first, last}) {
    const std::vector<Tensor> results = Must(Must(Session::Create(model)).Run(feeds, fetches));
    for (size_t i = 0; i < results.size(); ++i)
      EXPECT_THAT(results[i], TensorNear(expected[i], {.rtol = 1e-3, .atol = 1e-3})) << fetches[i];
  }
  return {Transposes(first), Transposes(last)};
}

Expr Conv(const Expr& x, int64_t channels, int64_t stride = 1) {
  return Conv2D(x, Random({3, 3, x.shape()[3], channels}, {.seed = channels}),
                {.strides = {stride}, .padding = "SAME"}) *
         0.2;
}

TEST(ChangeLayout, LeavesTransposesOnlyAtTheEdgesOfAResidualNetwork) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Tensor per_channel = Random({4});
  Expr y = Relu(BiasAdd(Conv(Placeholder("x", DType::kFloat32, {-1, 8, 6, 3}), 4), per_channel));
  y = MaxPool(Pad(y, {{0, 0}, {1, 0}, {0, 1}, {0, 0}}), {2}, {.strides = {1, 2}});
  y = Relu(y + FusedBatchNorm(Conv(y, 4), per_channel, per_channel, per_channel,
                              Square(per_channel))[0]);
  y = y * Sigmoid(Mean(y, {1, 2}, {.keep_dims = true})) + per_channel;
  y = Conv(Concat({Split(y, 2, -1)[1], y}, 3), 5, 2);
  MatMul(Mean(y, {1, 2}), Random({5, 2})).Named("logits");
  Reshape(Tanh(y), ShapeOf(y)).Named("features");
  const auto [there, back] =
      CheckBothWays(Must(graph.ToModel()), {{"x", Random({2, 8, 6, 3})}}, {"logits", "features"});
  EXPECT_EQ(there, 2);
  EXPECT_EQ(back, 0);
}

TEST(ChangeLayout, RandomNetworksKeepTheirResults) {
  for (int seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    GraphBuilder graph({.control_flow = seed % 2 == 0 ? ControlFlow::kV1 : ControlFlow::kV2});
    const GraphScope scope(graph);
    // All axes have one size, so that only the values show a wrong one.
    std::vector<Expr> values = {Conv(Placeholder("x", DType::kFloat32, {-1, 4, 4, 4}), 4)};
    for (int i = 0; i < 10; ++i) {
      const Expr a = values[random() % values.size()];
      const Expr b = values.back();
      const int axis = 1 + static_cast<int>(random() % 3);
      const std::vector<std::function<Expr()>> choices = {
          [&] { return Conv(b, 4); },
          [&] { return Select(a > b, a, 0.5 * b); },
          [&] { return b - Random(Dims(axis, 4), {.seed = i}); },
          [&] { return b * Tanh(Max(a, {0, axis})); },
          [&] { return a + Sum(b, axis, {.keep_dims = true}) / 4; },
          [&] { return Transpose(b, {0, 3, 1, 2}); },
          [&] { return Softmax(b) + BiasAdd(a, Random({4}, {.seed = i}), "NCHW"); },
          [&] { return Slice(Concat({a, b}, axis), {0, axis == 1 ? 3 : 0, 0, 0}, {-1, 4, 4, 4}); },
          [&] { return Conv2DTranspose(b, Random({1, 1, 4, 4}, {.seed = i}), ShapeOf(a)); },
          [&] {
            return While([](const Exprs& v) { return v[0] < 2; },
                         [&](const Exprs& v) { return Exprs{v[0] + 1, Conv(v[1], 4) + a}; },
                         {0, b})[1];
          },
      };
      values.push_back(choices[random() % choices.size()]());
    }
    const Expr inner = values[random() % values.size()];
    graph.AddSignature("f", {}, {{"inner", inner}, {"last", values.back()}});
    CheckBothWays(Must(graph.ToModel()), {{"x", Random({2, 4, 4, 4}, {.seed = seed})}},
                  {inner.name(), values.back().name()});
  }
}

TEST(ChangeLayout, KeepsTensorFlowsAnswerForEachRecordedOp) {
  int changed = 0;
  for (const RecordedCase& c : RecordedCases()) {
    for (const Layout layout : {Layout::kNCHW, Layout::kNHWC}) {
      if (c.fails) continue;
      const Model model = Must(ChangeLayout(c.model, layout));
      if (Transposes(model) == Transposes(c.model)) continue;
      ++changed;
      const std::vector<Tensor> results =
          Must(Must(Session::Create(model)).Run(c.feeds, c.fetches));
      for (size_t i = 0; i < results.size(); ++i)
        EXPECT_THAT(results[i], TensorNear(c.expected[i], {.rtol = c.rtol, .atol = c.atol}))
            << c.name;
    }
  }
  EXPECT_GT(changed, 30);
}

TEST(ChangeLayout, ASavedModelKeepsItsVariables) {
  const TempFolder folder;
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Variable filter(Random({2, 2, 3, 4}));
  const Variable bias(Random({4}));
  const TracedFunction layer("layer",
                             [&](const Exprs& in) { return Relu(Conv2D(in[0], filter) + bias); });
  layer({Placeholder("x", DType::kFloat32, {-1, 5, 6, 3})})[0].Named("y");
  Must(graph.Save(folder.path() / "model"));
  const Model model = Must(Model::Load(folder.path() / "model"));
  EXPECT_THAT(Formats(model), Not(IsEmpty()));
  CheckBothWays(model, {{"x", Random({1, 5, 6, 3})}}, {"y"});
}

}  // namespace
}  // namespace graphkit::test
