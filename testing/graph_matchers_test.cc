#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/report/text.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::_;
using ::testing::AllOf;
using ::testing::AnyOf;
using ::testing::Contains;
using ::testing::EndsWith;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

GraphBuilder Dense(const std::string& name = "dense", double weight = 2) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr x = Placeholder("x", DType::kFloat32, {-1, 1});
  const NameScope layer(name);
  const Expr y = Relu(BiasAdd(MatMul(x, {{weight, 1.0}}), {0.5, 0.5}));
  graph.AddSignature("serving_default", {{"x", x}}, {{"y", y}});
  return graph;
}

TEST(EqualsGraph, TakesBuildersProtosModelsAndText) {
  const proto::GraphDef def = Must(Dense().ToGraphDef());
  const Model model = Must(Model::FromProto(def));
  const std::string text = Must(Serialize(model, Encoding::kText));
  EXPECT_THAT(Dense(), AllOf(EqualsGraph(def), EqualsGraph(model), EqualsGraph(text)));
  EXPECT_THAT(text, EqualsGraph(Dense().ToGraphDef()));
  EXPECT_THAT(def, Not(EqualsGraph("node { name: 'x' op: 'NoOp' }")));
  EXPECT_THAT(proto::GraphDef(), EqualsGraph(GraphBuilder()));
  EXPECT_THAT(FailureOf(def, Not(EqualsGraph("node { name: "))),
              HasSubstr("There is no verdict: the expected graph"));
}

TEST(EqualsGraph, FailsWithTheReportOfGraphdiff) {
  const Model before = Must(Model::Load("examples/models/v1.pbtxt"));
  const Model after = Must(Model::Load("examples/models/v2.pbtxt"));
  EXPECT_THAT(FailureOf(after, EqualsGraph(before)) + "\n",
              EndsWith(ToText(Must(Compare(before, after)), {.by_node = true})));
  EXPECT_THAT(FailureOf(Dense("dense", 3), EqualsGraph(Dense())), MatchesInline(R"(Value of: value
Expected: equals the expected graph
  Actual: a GraphBuilder with 6 nodes (of type graphkit::GraphBuilder), which differs:
expected -> actual: 1 node changed

Nodes
  ~ dense/MatMul/b (Const)
      value: 1 of 2 elements differs, at [0,0]: 2 -> 3)"));
}

TEST(EqualsGraph, TakesTheOptionsOfADiff) {
  EXPECT_THAT(Dense("other"),
              AllOf(Not(EqualsGraph(Dense())), EqualsGraph(Dense(), {.ignore_names = true})));
  EXPECT_THAT(Dense("dense", 2.01), AllOf(Not(EqualsGraph(Dense(), {.weight_atol = 0.001})),
                                          EqualsGraph(Dense(), {.weight_atol = 0.1})));
  const auto saver = [](char digit) {
    return ConstText("save/StringJoin/inputs_1",
                     Tensor::Scalar("_temp_" + std::string(32, digit) + "/part"));
  };
  EXPECT_THAT(saver('a'), AllOf(EqualsGraph(saver('b')),
                                Not(EqualsGraph(saver('b'), {.keep_temp_names = true}))));
  const auto table = [](const std::string& name) {
    return OpText("table", "HashTableV2", {}, {{"shared_name", "s: '" + name + "'"}});
  };
  EXPECT_THAT(table("hash_table_12"),
              AllOf(EqualsGraph(table("hash_table_34")),
                    Not(EqualsGraph(table("hash_table_34"), {.keep_table_names = true}))));
}

TEST(EqualsMetaGraph, LooksAroundTheGraphToo) {
  GraphBuilder more = Dense();
  more.AddToCollection("inputs", more.Find("x"));
  EXPECT_THAT(Dense().ToMetaGraphDef(), EqualsMetaGraph(Dense()));
  EXPECT_THAT(more, EqualsGraph(Dense()));
  EXPECT_THAT(FailureOf(more, EqualsMetaGraph(Dense())), HasSubstr("inputs"));
  EXPECT_THAT(FailureOf(more.ToGraphDef(), EqualsMetaGraph(more)), HasSubstr("not a MetaGraph"));
}

TEST(SetProducerVersion, SetsIt) {
  proto::GraphDef def = Must(Dense().ToGraphDef());
  SetProducerVersion(def, 21);
  EXPECT_EQ(Must(Must(Model::FromProto(def)).MainGraph())->producer_version(), 21);
  EXPECT_THAT(def, Not(EqualsGraph(Dense(), {.keep_versions = true})));
}

TEST(HasOps, NamesEachNodeThatIsWrong) {
  EXPECT_THAT(Dense(), HasOps({{"x", "Placeholder"}, {"dense/Relu", "Relu"}}));
  EXPECT_THAT(FailureOf(Dense(), HasOps({{"x", "Const"}, {"Relu", "Relu"}})),
              MatchesInline(R"(Value of: value
Expected: has the nodes "Relu" (Relu), "x" (Const)
  Actual: a GraphBuilder with 6 nodes (of type graphkit::GraphBuilder), where
  there is no node "Relu"; did you mean "dense/Relu"?
  "x" has the op Placeholder, not Const)"));
  EXPECT_EQ(Must(FindOps(Dense(), {{"dense/Relu", "Relu"}})).at("dense/Relu").input(0),
            "dense/BiasAdd");
  EXPECT_THAT(FindOps(Dense(), {{"x", "Relu"}}),
              FailsWith(R"("x" has the op Placeholder, not Relu)"));
  EXPECT_EQ(Must(FindNodeDef(Dense().ToModel(ModelKind::kSavedModel), "x")).op(), "Placeholder");
  EXPECT_THAT(FindNodeDef(Dense(), "dense/Rule"), FailsWith(HasSubstr("did you mean")));
}

TEST(ContainsOp, CountsInFunctionsToo) {
  GraphBuilder graph = Dense();
  const GraphScope scope(graph);
  TracedFunction("f", [](const Exprs& in) { return Relu(Tanh(in[0])); })({1.0});
  EXPECT_THAT(graph, AllOf(ContainsOp("Tanh"), Not(ContainsOp("Elu")), HasOpCount("Relu", 2),
                           HasOpCount("Const", Gt(1)), HasNode(OpIs("Tanh"))));
  EXPECT_THAT(CountOps(graph), IsOkAndHolds(Contains(Pair("Relu", 2))));
  EXPECT_THAT(FailureOf(Dense(), ContainsOp("Elu")),
              HasSubstr("has none; its ops are BiasAdd, Const, MatMul, Placeholder, Relu"));
  EXPECT_THAT(FailureOf(Dense(), HasOpCount("Relu", 0)), HasSubstr(R"(has 1: "dense/Relu")"));
  EXPECT_THAT(FailureOf(Dense(), Not(ContainsOp("Matmul"))), HasSubstr(R"(did you mean "MatMul")"));
}

TEST(HasNode, FollowsInputsAndExplainsItsNearestMiss) {
  const auto relu_of = [](const std::string& op, DType dtype) {
    return HasNode(OpIs("Relu"), InputsAre(NodeWith(OpIs("BiasAdd"), InputsAre(OpIs(op), _))),
                   HasAttr("T", dtype));
  };
  EXPECT_THAT(Dense(), relu_of("MatMul", DType::kFloat32));
  EXPECT_THAT(FailureOf(Dense(), relu_of("Conv2D", DType::kFloat16)),
              MatchesInline(R"(Value of: value
Expected: has a node whose op is equal to "Relu" and with the inputs (whose op is equal to "BiasAdd" and with the inputs (whose op is equal to "Conv2D"; is anything)) and with an attr T of float16
  Actual: a GraphBuilder with 6 nodes (of type graphkit::GraphBuilder), among whose nodes the nearest is "dense/Relu" (Relu), whose input 0 is "dense/BiasAdd" (BiasAdd), whose input 0 is "dense/MatMul" (MatMul), whose op is "MatMul", and whose T is float32)"));
  EXPECT_THAT(FailureOf(Dense(), Not(HasNode(AnyOf(OpIs("Elu"), OpIs("Relu"))))),
              HasSubstr(R"("dense/Relu" (Relu) fits)"));
  EXPECT_THAT(FailureOf(Dense(), HasNode(NameIs(EndsWith("Relu")), InputsAre())),
              HasSubstr("which has 1 input"));
  EXPECT_THAT(FailureOf(Dense(), HasNode(OpIs("MatMul"), HasInput(OpIs("Relu")))),
              HasSubstr(R"(among whose inputs the nearest is "x")"));
}

TEST(HasNode, KnowsAttrsDevicesPortsAndControlInputs) {
  const std::string graph =
      ConstText("c", Tensor::Scalar(0.5F)) + OpText("s", "Split", {"c", "c"}) +
      OpText("y", "LeakyRelu", {"s:1", "^c"}, {{"n", "i: 3"}}, "device: '/gpu:0'");
  EXPECT_THAT(graph, HasNode(HasAttr("alpha", 0.2), HasAttr("n"), HasAttr<int64_t>("n", Gt(2)),
                             DeviceIs("/gpu:0"), InputsAre(PortIs(1)),
                             HasControlInput(HasAttr<Tensor>("value", TensorEq(0.5)))));
  EXPECT_THAT(Dense(), HasNode(HasAttr("shape", {-1, 1})));
  const auto miss = [&](const NodePattern& pattern) {
    return FailureOf(graph, HasNode(NameIs("y"), pattern));
  };
  EXPECT_THAT(miss(HasAttr("alpha", 1)), HasSubstr("whose alpha is 0.2"));
  EXPECT_THAT(miss(HasAttr("beta")), HasSubstr(R"(which has no attr "beta")"));
  EXPECT_THAT(miss(HasAttr<std::string>("n", _)), HasSubstr("whose n is 3, of another kind"));
  EXPECT_THAT(miss(DeviceIs("")), HasSubstr(R"(whose device is "/gpu:0")"));
  EXPECT_THAT(miss(InputsAre(PortIs(0))), HasSubstr("which is read at output 1"));
  EXPECT_THAT(miss(HasControlInput(NameIs("s"))), HasSubstr(R"(the nearest is "c")"));
}

TEST(HasNode, TellsFunctionsApartAndFollowsCalls) {
  const Model model = Must(Model::Load("testdata/keras/exported"));
  const NodePattern in_loop = FunctionIs(HasSubstr("while_body"));
  EXPECT_THAT(model, HasNode(OpIs("Tanh"), in_loop, Not(IsReturned())));
  EXPECT_THAT(model, HasNode(OpIs("Identity"), in_loop, IsReturned()));
  EXPECT_THAT(model, HasNode(FunctionIs(""), Calls(Calls(Calls(NodeWith(OpIs("Tanh"), in_loop))))));
  EXPECT_THAT(FailureOf(model, HasNode(OpIs("VarHandleOp"), in_loop)),
              HasSubstr("(VarHandleOp), which is in the main graph"));
  EXPECT_THAT(FailureOf(model, HasNode(OpIs("Tanh"), FunctionIs(""))),
              HasSubstr(R"((Tanh), whose function is "__inference___call___743")"));
  EXPECT_THAT(FailureOf(model, HasNode(OpIs("Tanh"), IsReturned())),
              HasSubstr("(Tanh), which is not returned"));
  EXPECT_THAT(FailureOf(model, HasNode(OpIs("While"), Calls(OpIs("Elu")))),
              HasSubstr("(While), among the nodes that it calls the nearest is"));
  EXPECT_THAT(FailureOf(model, Not(HasNode(Calls(OpIs("Tanh"))))), HasSubstr(") fits"));
}

}  // namespace
}  // namespace graphkit::test
