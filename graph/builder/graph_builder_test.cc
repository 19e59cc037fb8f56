#include <thread>

#include "graphkit/graph/builder/builder.h"
#include "graphkit/graph/diff/diff.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/proto/meta_graph.pb.h"
#include "graphkit/testing/internal/recorded_cases.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Building : public ::testing::Test {
 protected:
  std::string Run(const Expr& fetch, const Feeds& feeds = {}) const {
    return ToString(Must(Must(graph_.CreateSession()).Run(feeds, {fetch.name()}))[0]);
  }
  NodeSummary NodeOf(const std::string& name) const {
    return Must(SummarizeNode(Must(graph_.ToModel()), name));
  }

  GraphBuilder graph_;
  GraphScope scope_{graph_};
};

TEST_F(Building, NamesNodesAsTensorFlowDoes) {
  const Expr x = Placeholder("x", DType::kFloat32);
  for (int i = 0; i < 2; ++i) {
    const NameScope layer("dense");
    Relu(Relu(x));
  }
  {
    const NameScope again("dense/");
    (x + 1).Named("relu");
  }
  Neg(x).Named("X");
  Neg(x);
  EXPECT_THAT(graph_.NodeNames(),
              ElementsAre("x", "dense/Relu", "dense/Relu_1", "dense_1/Relu", "dense_1/Relu_1",
                          "dense/relu_2/y", "dense/relu_2", "X_1", "Neg"));
  EXPECT_THAT(ToString(x.Named("a b")), HasSubstr("cannot name a node"));
}

TEST_F(Building, ScopesAddDevicesAndControlInputs) {
  const Expr x = Placeholder("x", DType::kInt32, {});
  const Expr check = Assert(x > 0, {"x must be positive"});
  Expr y;
  {
    const ControlScope after({check});
    const DeviceScope device("/device:GPU:0");
    y = Neg(x);
    const EagerScope eager;
    EXPECT_EQ(ToString(Neg(1)), "int32[] -1");
  }
  EXPECT_THAT(NodeOf("Neg").inputs, ElementsAre("x", "^Assert"));
  EXPECT_EQ(NodeOf("Neg").device, "/device:GPU:0");
  EXPECT_EQ(NodeOf(Abs(x).name()).device, "");
  EXPECT_THAT(Must(graph_.CreateSession()).Run({{"x", Tensor::Scalar(0)}}, {y.name()}),
              FailsWith(HasSubstr("x must be positive")));
  std::jthread([] { EXPECT_TRUE(IsEager()); });
}

TEST_F(Building, InfersWhatCanBeKnown) {
  const Expr image = Placeholder("image", DType::kFloat32, {-1, 32, -1, 3});
  const Expr any = Placeholder("any", DType::kFloat32);
  const Tensor filter = Random({3, 3, 3, 8});
  const std::vector<std::pair<Expr, std::string>> cases = {
      {Conv2D(image, filter, {.strides = {2}, .padding = "SAME"}), "[?,16,?,8]"},
      {Conv2D(any, filter), "[?,?,?,8]"},
      {MatMul(any, Random({4, 5})), "[?,5]"},
      {any + 1, "[...]"},
      {image + Random({7, 1}), "[?,32,7,3]"},
      {Reshape(any, {ShapeOf(image)[0], ShapeOf(image)[1], 5}), "[?,32,5]"},
      {Fill(Concat({Slice(ShapeOf(image), {1}, {2}), {4}}, 0), 0), "[32,?,4]"},
      {Concat({image, any, image}, 3), "[?,32,?,?]"},
      {Sum(image), "[]"},
      {Where(image > 0), "[?,4]"},
      {Pad(image, {{0, 0}, {1, 1}, {1, 1}, {0, 0}})[Placeholder("i", DType::kInt32, {})],
       "[34,?,3]"},
      {Variable(filter).Read(), "[3,3,3,8]"},
  };
  for (const auto& [expr, expected] : cases)
    EXPECT_EQ(ToString(expr.shape()), expected) << ToString(expr);

  const int line = __LINE__ + 1;
  const Expr wrong = Conv2D(image, Random({3, 3, 2, 8}));
  EXPECT_THAT(ToString(wrong),
              HasSubstr(Cat(line, ": Conv2D(float32[?,32,?,3], float32[3,3,2,8]): a filter")));
  EXPECT_EQ(graph_.ToModel().status(), wrong.status());
}

TEST(BuildingWithoutInference, ChecksOnlyDTypes) {
  GraphBuilder graph({.infer_shapes = false, .producer_version = 27});
  const GraphScope scope(graph);
  const Expr x = Placeholder("x", DType::kFloat32, {2, 3});
  EXPECT_EQ(ToString(MatMul(x, x).spec()), "float32[...]");
  EXPECT_EQ(Must(graph.ToGraphDef()).versions().producer(), 27);
  EXPECT_FALSE((x + Constant(1)).ok());
}

TEST_F(Building, RefusesATensorOfAnotherGraph) {
  const Expr x = Placeholder("x", DType::kFloat32);
  EXPECT_THAT(x.value(), FailsWith(HasSubstr("only when a Session runs it")));
  GraphBuilder other;
  const GraphScope scope(other);
  EXPECT_THAT(ToString(-x), HasSubstr(R"("x:0" belongs to another graph)"));
  const EagerScope eager;
  EXPECT_THAT(ToString(-x), HasSubstr("no GraphScope for it is open"));
}

TEST_F(Building, ReplacesAndPrunes) {
  const Expr x = Placeholder("x", DType::kFloat32, {2});
  const Expr scale = Constant({2.0, 3.0}).Named("scale");
  const Expr y = Mul(x, scale).Named("y");
  const Variable unused(1.0);
  graph_.AddToCollection("all", scale);
  graph_.AddSignature("f", {{"x", x}}, {{"y", y}});
  const Feeds feeds = {{"x", Tensor::Of<float>({2}, {-1, 1})}};

  Must(graph_.Replace(x, Relu(x)));
  EXPECT_EQ(Run(y, feeds), "float32[2] {0, 3}");
  EXPECT_THAT(graph_.Replace(scale, Constant({1.0, 2.0, 3.0})),
              FailsWith(HasSubstr(R"(node "y" (Mul): cannot broadcast)")));
  EXPECT_THAT(graph_.Replace(scale, Constant(1)), FailsWith(HasSubstr("cannot replace")));
  Must(graph_.Replace(graph_.Find("scale"), Constant({{5.0}, {7.0}}).Named("column")));
  EXPECT_EQ(y.shape(), (Shape{2, 2}));

  Must(graph_.Prune());
  EXPECT_THAT(graph_.NodeNames(), ElementsAre("x", "y", "Relu", "column"));
  EXPECT_EQ(graph_.Collection("all")[0].name(), "column:0");
  EXPECT_EQ(ToString(Must(Must(graph_.CreateSession()).RunSignature("f", feeds))["y"]),
            "float32[2,2] {0, 5, 0, 7}");
  EXPECT_THAT(ToString(graph_.Find("colum")), HasSubstr(R"(did you mean "column")"));
  EXPECT_EQ(Constant(1).Named("scale").name(), "scale:0");
  EXPECT_THAT(ToString(-scale), HasSubstr("has no value"));
}

TEST_F(Building, ImportsWithAPrefixAndAnInputMap) {
  const Model model = Must(Model::Load("examples/models/v1.pbtxt"));
  const Tensor features = Random({2, 4});
  const Expr x = Placeholder("x", DType::kFloat32, {2, 4});
  EXPECT_EQ(Must(graph_.Import(model, {.prefix = "net", .inputs = {{"features", -x}}})), "net/");
  EXPECT_EQ(Must(graph_.Import(model, {.prefix = "net", .inputs = {{"features:0", x}}})), "net_1/");
  const Expr second = graph_.Find("net_1/probabilities");
  EXPECT_EQ(second.shape(), (Shape{2, 3}));
  EXPECT_EQ(Run(second, {{"x", features}}),
            ToString(Must(
                Must(Session::Create(model)).Run({{"features", features}}, {"probabilities"}))[0]));
  EXPECT_THAT(graph_.Import(model, {.inputs = {{"features", Constant(1)}}}),
              FailsWith(HasSubstr("is float32[?,4], but is given int32[]")));
  EXPECT_THAT(graph_.Import(model, {.inputs = {{"feature", x}}}),
              FailsWith(HasSubstr("did you mean")));
}

TEST(Importing, ThenExportingChangesNoGraph) {
  for (const RecordedCase& c : RecordedCases()) {
    const MetaGraph& meta = c.model.meta_graphs()[0];
    if (c.fails || meta.producer_version() < 22 ||
        std::ranges::any_of(meta.graph().nodes(), IsMissing))
      continue;
    GraphBuilder graph;
    Must(graph.Import(c.model));
    EXPECT_TRUE(Must(Compare(c.model, Must(graph.ToModel(ModelKind::kGraphDef)))).equal())
        << c.name;
  }
}

TEST_F(Building, SavesVariablesSignaturesAndCollections) {
  const Variable total(Constant({1.0, 2.0}), {.name = "total"});
  const Variable twice(total * 2, {.name = "twice", .trainable = false});
  const Variable words({"a", "bc"}, {.name = "words"});
  const Expr x = Placeholder("x", DType::kFloat32, {2});
  const Expr add = total.AssignAdd(x);
  graph_.AddSignature("serving_default", {{"x", x}},
                      {{"y", total + twice + x}, {"words", words.Read()}});
  graph_.AddToCollection("updates", add);
  const Session session = Must(graph_.CreateSession());
  const Feeds feeds = {{"x", Tensor::Of<float>({2}, {10, 20})}};
  Must(session.Run(feeds, {}, {.targets = {add.name()}}));

  const TempFolder folder;
  Must(graph_.Save(folder.path() / "initial"));
  Must(graph_.Save(folder.path() / "now", {.encoding = Encoding::kText, .session = &session}));
  Must(graph_.Save(folder.path() / "now.meta",
                   {.kind = ModelKind::kMetaGraph, .session = &session}));
  for (const auto& [name, y] :
       {std::pair{"initial", "{13, 26}"}, {"now", "{23, 46}"}, {"now.meta", "{23, 46}"}}) {
    auto outputs = Must(Must(Session::Create(Must(Model::Load(folder.path() / name))))
                            .RunSignature("serving_default", feeds));
    EXPECT_EQ(FormatValues(outputs["y"]), y);
    EXPECT_EQ(FormatValues(outputs["words"]), R"({"a", "bc"})");
  }
  EXPECT_THAT(graph_.Save(folder.path() / "now"), FailsWith(HasSubstr("exists and is not empty")));
  const auto collections = Must(graph_.ToMetaGraphDef()).collection_def();
  EXPECT_THAT(collections.at("updates").node_list().value(), ElementsAre("AssignAddVariableOp"));
  EXPECT_EQ(collections.at("trainable_variables").bytes_list().value_size(), 2);
}

TEST_F(Building, APlanNoticesWhenAVariableChanges) {
  const Variable weights(Constant({{1.0}}));
  const Expr y = MatMul(Placeholder("x", DType::kFloat32, {1, 1}), weights);
  const Expr add = weights.AssignAdd({{1.0}});
  const Session session = Must(graph_.CreateSession());
  for (const float expected : {3, 6, 9}) {
    EXPECT_THAT(
        Must(session.Run({{"x", Tensor::Of<float>({1, 1}, {3})}}, {y.name()}))[0].ToVector<float>(),
        ElementsAre(expected));
    Must(session.Run({}, {}, {.targets = {add.name()}}));
  }
  EXPECT_THAT(ToString(weights.Assign({1.0, 2.0})),
              HasSubstr("is float32[1,1], but the value is float32[2]"));
}

}  // namespace
}  // namespace graphkit::test
