#include "fuse_bias.h"

#include "graphkit/testing/testing.h"

namespace {

using namespace graphkit;
using namespace graphkit::test;
using ::testing::_;
using ::testing::Not;

Expr Dense(const Expr& x, const Input& bias) {
  return Relu(MatMul(x, {{1, -1}, {1, -1}}) + bias).Named("y");
}

proto::GraphDef GraphOf(const std::function<void(const Expr& x)>& build) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  build(Placeholder("x", DType::kFloat32, {-1, 2}));
  return Must(graph.ToGraphDef());
}

proto::GraphDef DenseGraph() {
  return GraphOf([](const Expr& x) { Dense(x, {0.5, 0.5}); });
}

GRAPHKIT_TEST(Dense, AddsBias, .check_leaks = true) {
  EXPECT_THAT(Dense(Feed({{1.0, 2.0}}), {0.5, 0.5}), TensorNear({{3.5, 0}}));
}

TEST(FuseBias, ReplacesTheSum) {
  const proto::GraphDef fused = FuseBias(DenseGraph());
  EXPECT_THAT(fused, Not(ContainsOp("AddV2")));
  EXPECT_THAT(fused, HasNode(OpIs("Relu"),
                             InputsAre(NodeWith(OpIs("BiasAdd"), InputsAre(OpIs("MatMul"), _))),
                             HasAttr("T", DType::kFloat32)));
  const auto expected = [](const Expr& x) {
    Relu(BiasAdd(MatMul(x, {{1, -1}, {1, -1}}), {0.5, 0.5}));
  };
  EXPECT_THAT(fused, EqualsGraph(GraphOf(expected), {.ignore_names = true}));
  EXPECT_THAT(fused, MatchesGoldenGraph());
}

TEST(FuseBias, LeavesAScalarAlone) {
  const proto::GraphDef graph = GraphOf([](const Expr& x) { Dense(x, 0.5); });
  EXPECT_THAT(FuseBias(graph), EqualsGraph(graph));
}

TEST(FuseBias, KeepsTheResults) {
  const auto run = [x = Random({8, 2})](const proto::GraphDef& graph) {
    return Must(Must(Session::Create(Must(Model::FromProto(graph)))).Run({{"x", x}}, {"y"}))[0];
  };
  EXPECT_THAT(run(FuseBias(DenseGraph())), TensorNear(run(DenseGraph())));
}

}  // namespace
