#include "graphkit/graph/model/editor.h"

#include "graphkit/graph/model/save.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Property;

// y = f(x), where f(a) = -relu(a) and must also run "check".
constexpr const char* kCallText = R"(
  graph_def {
    node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
    node { name: 'y' op: 'PartitionedCall' input: 'x'
           attr { key: 'f' value { func { name: 'f' } } }
           attr { key: 'Tin' value { list { type: DT_FLOAT } } }
           attr { key: 'Tout' value { list { type: DT_FLOAT } } } }
    library { function {
      signature { name: 'f' input_arg { name: 'a' type: DT_FLOAT }
                  output_arg { name: 'out' type: DT_FLOAT } control_output: 'done' }
      node_def { name: 'act' op: 'Relu' input: 'a' device: '/cpu:0'
                 attr { key: 'T' value { type: DT_FLOAT } } }
      node_def { name: 'neg' op: 'Neg' input: 'act:activations:0'
                 attr { key: 'T' value { type: DT_FLOAT } } }
      node_def { name: 'check' op: 'NoOp' input: '^act' }
      ret { key: 'out' value: 'neg:y:0' }
      control_ret { key: 'done' value: 'check' } } } }
  signature_def { key: 'serve' value {
    inputs { key: 'in' value { name: 'x:0' dtype: DT_FLOAT } }
    outputs { key: 'out' value { name: 'y:0' dtype: DT_FLOAT } } } })";

ModelEditor EditorOf(const std::string& text) { return Must(ModelEditor::Create(ModelOf(text))); }

auto Fails(const std::string& part) { return FailsWith(HasSubstr(part)); }
auto Named(const char* name) { return Property(&NodeRef::name, name); }

class Editor : public ::testing::Test {
 protected:
  Tensor Result() const {
    const Session session = Must(Session::Create(Must(editor.Finish())));
    return Must(session.RunSignature("serve", {{"in", Tensor::Of<float>({2}, {-2, 3})}})).at("out");
  }

  ModelEditor editor = EditorOf(kCallText);
  NodeRef x = Must(editor.Find("", "x"));
  NodeRef y = Must(editor.Find("", "y"));
  NodeRef a = Must(editor.Find("f", "a"));
  NodeRef act = Must(editor.Find("f", "act"));
  NodeRef neg = Must(editor.Find("f", "neg"));
  NodeRef check = Must(editor.Find("f", "check"));
};

TEST_F(Editor, WalksAndFindsNodesInFunctions) {
  EXPECT_THAT(editor.Nodes(), ElementsAre(x, y, act, neg, check));
  EXPECT_EQ(Cat(act.function(), " ", act.op(), " ", act.device()), "f Relu /cpu:0");
  EXPECT_THAT(act.inputs(), ElementsAre(a.output(0)));
  EXPECT_THAT(act.users(), ElementsAre(neg, check));
  EXPECT_THAT(check.control_inputs(), ElementsAre(act));
  EXPECT_THAT(neg.users(), ElementsAre(Property(&NodeRef::role, Node::Role::kResult)));
  EXPECT_EQ(ErrorOf(editor.Find("f", "acts")),
            R"(model: function "f": there is no node "acts"; did you mean "act"?)");
  EXPECT_THAT(editor.Find("other", "act"), Fails(R"(there is no function "other")"));
}

TEST_F(Editor, ReadsAttrsWithTheirDefaults) {
  EXPECT_THAT(y.attr_names(), ElementsAre("Tin", "Tout", "f"));
  EXPECT_EQ(Must(y.attr<FunctionName>("f")).name, "f");
  EXPECT_EQ(Must(x.attr<Shape>("shape")), Shape::UnknownRank());
  EXPECT_EQ(Must(y.attr("config")).kind(), "string");
  EXPECT_THAT(act.attr<float>("T"), Fails(R"(attr "T" is of kind type, not float)"));
  EXPECT_THAT(x.attr("shapes"), Fails(R"(has no attr "shapes"; did you mean "shape"?)"));
}

TEST_F(Editor, ChangingAnOpRespellsItsOutputs) {
  Must(editor.ChangeOp(act, "Square"));
  Must(editor.ChangeOp(neg, "LeakyRelu", {{"alpha", 0.5}}));
  const Model model = Must(editor.Finish());
  EXPECT_THAT(Must(FindNodeDef(model, "f/neg")).input(), ElementsAre("act:y:0"));
  EXPECT_THAT(Must(Serialize(model, Encoding::kText)), HasSubstr("neg:activations:0"));
  EXPECT_THAT(model, HasNode(OpIs("Square"), DeviceIs("/cpu:0")));
  EXPECT_THAT(Result(), TensorEq({4, 9}));
}

TEST_F(Editor, ChangingAnOpLosesNoAttrSilently) {
  Must(editor.ChangeOp(act, "LeakyRelu", {{"alpha", 0.5}}));
  EXPECT_EQ(ErrorOf(editor.ChangeOp(act, "Elu")),
            R"(model: function "f": node "act" (LeakyRelu): Elu has no attr "alpha", so its value )"
            "0.5 would be lost; remove the attr first");
  EXPECT_THAT(Result(), TensorEq({1, -3}));
  Must(editor.RemoveAttr(act, "alpha"));
  EXPECT_EQ(Must(act.attr<float>("alpha")), 0.2F);
  EXPECT_THAT(editor.ChangeOp(act, "Elu"), IsOk());

  // LeakyRelu's own default is 0.2.
  Must(editor.ChangeOp(act, "LRN"));
  Must(editor.ChangeOp(act, "LeakyRelu"));
  EXPECT_EQ(Must(act.attr<float>("alpha")), 1);
}

TEST_F(Editor, RefusesBadAttrsAndOps) {
  EXPECT_THAT(editor.ChangeOp(act, "Gelu"), Fails(R"(there is no op or function "Gelu")"));
  EXPECT_THAT(editor.ChangeOp(act, "LeakyRelu", {{"alfa", 0.1}}), Fails(R"(has no attr "alfa")"));
  EXPECT_THAT(editor.ChangeOp(act, "LeakyRelu", {{"alpha", 1}}), Fails("expected float, not 1"));
  EXPECT_THAT(editor.ChangeOp(act, "LeakyRelu", {{"alpha", 0.1}, {"alpha", 0.2}}), Fails("twice"));
  EXPECT_THAT(editor.ChangeOp(act, "RandomUniform"), Fails("RandomUniform is stateful"));
  EXPECT_THAT(editor.ChangeOp(a, "Relu"), Fails("arguments and results of a function are fixed"));
  EXPECT_THAT(editor.SetAttr(act, "T", DType::kString), Fails("string is not one of"));
  EXPECT_THAT(editor.SetAttr(y, "f", FunctionName{"g"}), Fails(R"(there is no function "g")"));
  EXPECT_THAT(editor.SetAttr(y, "_value", Tensor()), Fails("has no elements"));
  EXPECT_THAT(editor.RemoveAttr(act, "alpha"), Fails(R"(has no attr "alpha")"));
  EXPECT_THAT(editor.Finish(), EqualsMetaGraph(kCallText));
}

TEST_F(Editor, InsertsNodesBeforeResultsAndSignatureOutputs) {
  const NodeRef square = Must(editor.AddNode("f", "square", "Square", {neg}));
  const NodeRef sum = Must(editor.AddNode("f", "sum", "AddN", {neg, square, a}));
  EXPECT_EQ(Must(sum.attr<int64_t>("N")), 3);
  Must(editor.ReplaceUses(neg, sum));
  EXPECT_THAT(Result(), TensorEq({-2, 9}));

  const NodeRef ten =
      Must(editor.AddNode("", "ten", "Const", {}, {{"value", Tensor::Scalar(10.0F)}}));
  Must(editor.ReplaceUses(y, Must(editor.AddNode("", "scaled", "Mul", {y, ten}))));
  EXPECT_THAT(Result(), TensorEq({-20, 90}));
  Must(editor.SetInputs(sum, {a, a}));
  EXPECT_THAT(Result(), TensorEq({-40, 60}));
}

TEST_F(Editor, RefusesBadNodesAndEdges) {
  EXPECT_EQ(ErrorOf(editor.AddNode("f", "a", "Abs", {act})),
            R"(model: function "f": new node "a" (Abs): the name is taken)");
  EXPECT_THAT(editor.AddNode("f", "b:0", "Abs", {act}), Fails("a name has letters"));
  EXPECT_THAT(editor.AddNode("f", "b", "Abs", {x}), Fails("which is in the main graph"));
  EXPECT_THAT(editor.AddNode("f", "b", "Abs", {neg.users()[0]}), Fails("a result of the function"));
  EXPECT_THAT(editor.SetInputs(neg, {act.output(-1)}), Fails("has no output -1"));
  EXPECT_THAT(editor.ReplaceUses(act.output(1), a), Fails("has no output 1"));
  EXPECT_THAT(editor.SetInputs(act, {neg}), Fails("would depend on itself"));
  EXPECT_THAT(editor.SetControlInputs(act, {check}), Fails("would depend on itself"));
  EXPECT_THAT(editor.SetInputs(neg.users()[0], {}), Fails("takes 1 input"));
  EXPECT_THAT(EditorOf(kCallText).RemoveNode(check), Fails("belongs to another editor"));
  EXPECT_THAT(editor.Finish(), EqualsMetaGraph(kCallText));
}

TEST_F(Editor, RemovesOnlyWhatNothingUses) {
  EXPECT_EQ(
      ErrorOf(editor.RemoveNode(act)),
      R"(model: function "f": node "act" (Relu): cannot be removed: node "neg" (Neg) uses it)");
  EXPECT_THAT(editor.RemoveNode(y), Fails(R"(output "out" of signature "serve" names it)"));
  EXPECT_THAT(editor.RemoveNode(check), Fails(R"("done" (_ControlRetval) uses it)"));

  Must(editor.SetControlInputs(check.users()[0], {neg}));
  Must(editor.RemoveNode(check));
  Must(editor.ReplaceUses(act, a));
  Must(editor.SetAttr(neg, "_class", std::vector<std::string>{"loc:@act"}));
  EXPECT_THAT(editor.RemoveNode(act), Fails(R"(names it in the attr "_class")"));
  Must(editor.RemoveAttr(neg, "_class"));
  Must(editor.RemoveNode(act));
  EXPECT_THAT(editor.SetInputs(neg, {act}), Fails("which is not in the graph"));
  EXPECT_THAT(editor.ChangeOp(act, "Elu"), Fails("is not in the graph"));
  EXPECT_THAT(editor.Nodes(), ElementsAre(x, y, neg));
  EXPECT_THAT(Result(), TensorEq({2, -3}));
  EXPECT_THAT(Must(Serialize(Must(editor.Finish()), Encoding::kText)), Not(HasSubstr("check")));
  EXPECT_THAT(editor.AddNode("f", "act", "Abs", {a}), IsOkAndHolds(Named("act")));
}

TEST_F(Editor, FinishChecksWhatTakesSeveralSteps) {
  Must(editor.ChangeOp(act, "Maximum"));
  EXPECT_EQ(ErrorOf(editor.Finish()),
            R"(model: function "f": node "act" (Maximum): takes 2 inputs, but has 1)");
  const NodeRef one = Must(editor.AddNode("f", "one", "Const", {}, {{"value", Tensor::Scalar(1)}}));
  Must(editor.SetInputs(act, {a, one.output(1)}));
  EXPECT_THAT(editor.Finish(), Fails(R"(input 1: node "one" (Const) has no output 1)"));
  Must(editor.SetInputs(act, {a, one}));
  EXPECT_THAT(editor.Finish(), Fails(R"(input 1 ("one") is int32, but must be float32)"));
  Must(editor.SetAttr(one, "value", Tensor::Scalar(1.0F)));
  EXPECT_THAT(editor.Finish(), Fails("its value is float32"));
  Must(editor.SetAttr(one, "dtype", DType::kFloat32));
  EXPECT_THAT(Result(), TensorEq({-1, -3}));

  Must(editor.ChangeOp(neg, "Cast"));
  EXPECT_THAT(editor.Finish(), Fails(R"((Cast): attr "DstT" is missing)"));
  Must(editor.SetAttr(neg, "DstT", DType::kInt32));
  EXPECT_THAT(editor.Finish(), Fails(R"("out" (_Retval): input 0 ("neg") is int32)"));
}

TEST_F(Editor, FinishChecksCallsAndSignatures) {
  Must(editor.SetInputs(y, {x, x}));
  EXPECT_THAT(editor.Finish(), Fails(R"(function "f" takes [float32], but the inputs are)"));
  Must(editor.SetInputs(y, {x}));
  Must(editor.SetAttr(y, "Tout", std::vector{DType::kBool}));
  EXPECT_THAT(editor.Finish(), Fails(R"(function "f" returns [float32], but the outputs are)"));
  Must(editor.SetAttr(y, "Tout", std::vector{DType::kFloat32}));
  Must(editor.ReplaceUses(y, Must(editor.AddNode("", "nan", "IsNan", {y}))));
  EXPECT_THAT(editor.Finish(),
              Fails(R"(output "out" of signature "serve": node "nan" (IsNan) gives bool)"));
}

TEST(ModelEditor, DropsRecordedShapesOnlyAfterAnEdit) {
  const AttrTexts attrs = {{"T", "type: DT_FLOAT"}, {"_output_shapes", "list { shape {} }"}};
  ModelEditor editor = EditorOf(PlaceholderText("x") + OpText("before", "Abs", {"x"}, attrs) +
                                OpText("edited", "Abs", {"before"}, attrs) +
                                OpText("after", "Abs", {"edited"}, attrs));
  Must(editor.ChangeOp(Must(editor.Find("", "edited")), "Neg"));
  const NodePattern has_shapes = HasAttr("_output_shapes");
  EXPECT_THAT(editor.Finish(), AllOf(HasNode(NameIs("before"), has_shapes),
                                     Not(HasNode(Not(NameIs("before")), has_shapes))));
}

TEST(ModelEditor, WorksAroundUnknownOpsAndInsideLoops) {
  const AttrTexts attrs = {{"T", "type: DT_FLOAT"}};
  ModelEditor editor = EditorOf(
      OpText("start", "Custom", {"absent"}) + OpText("merge", "Merge", {"start", "next"}, attrs) +
      OpText("step", "Abs", {"merge"}, attrs) + OpText("next", "NextIteration", {"step"}, attrs));
  const NodeRef merge = Must(editor.Find("", "merge"));
  Must(editor.ReplaceUses(merge, Must(editor.AddNode("", "neg", "Neg", {merge}))));
  EXPECT_THAT(editor.Finish(), HasNode(NameIs("step"), InputsAre(OpIs("Neg"))));
  const NodeRef blind = Must(editor.AddNode("", "blind", "Abs", {Must(editor.Find("", "start"))}));
  EXPECT_THAT(editor.Finish(), Fails(R"(attr "T" is missing)"));
  Must(editor.SetAttr(blind, "T", DType::kFloat32));
  EXPECT_THAT(editor.Finish(), IsOk());
}

TEST(ModelEditor, KeepsNodesThatMetadataNames) {
  ModelEditor editor =
      EditorOf(Cat("graph_def { ", OpText("restore", "NoOp"), OpText("init", "NoOp"), R"(}
          saver_def { restore_op_name: 'restore' }
          collection_def { key: 'variables' value { bytes_list { value: '\022\004init' } } })"));
  EXPECT_THAT(editor.RemoveNode(Must(editor.Find("", "restore"))), Fails("the saver names it"));
  EXPECT_THAT(editor.RemoveNode(Must(editor.Find("", "init"))),
              Fails(R"(collection "variables" names it)"));
}

// Giving each node the op and the inputs that it has puts real graphs through every check.
TEST(ModelEditor, SavesRealModelsWhole) {
  for (const char* path : {"testdata/keras/exported", "testdata/tables/exported",
                           "testdata/saved/control_flow", "testdata/saved/stateful"}) {
    SCOPED_TRACE(path);
    const Model model = Must(Model::Load(path));
    ModelEditor editor = Must(ModelEditor::Create(model));
    for (const NodeRef& node : editor.Nodes()) {
      if (node.function().empty() && Must(model.MainGraph())->header().has_object_graph_def())
        continue;
      Must(editor.ChangeOp(node, node.op()));
      Must(editor.SetInputs(node, node.inputs()));
    }
    const TempFolder folder;
    Must(SaveFolder(Must(editor.Finish()), folder.path(), Encoding::kBinary));
    EXPECT_THAT(Model::Load(folder.path()), EqualsMetaGraph(model));
  }
}

TEST(ModelEditor, RefusesAnEditThatTensorFlow2WouldIgnore) {
  ModelEditor editor = Must(ModelEditor::Create(Must(Model::Load("testdata/keras/dense"))));
  const NodeRef call = Must(editor.Find("", "StatefulPartitionedCall"));
  EXPECT_THAT(editor.AddNode("", "negated", "Neg", {call}), Fails("would ignore"));
  EXPECT_THAT(editor.SetInputs(call, call.inputs()), Fails("would ignore"));
}

TEST(ModelEditor, LeavesOutTheFilesThatDescribeTheOldGraph) {
  const TempFolder original;
  Must(SaveFolder(Must(Model::Load("testdata/keras/dense")), original.path(), Encoding::kBinary));
  for (const char* file : {"keras_metadata.pb", "fingerprint.pb"})
    Must(WriteFile(original.path() / file, "stale"));
  const Model edited = Must(Must(ModelEditor::Create(Must(Model::Load(original.path())))).Finish());
  const TempFolder copy;
  for (const TempFolder* folder : {&copy, &original}) {
    Must(SaveFolder(edited, folder->path(), Encoding::kBinary));
    for (const char* file : {"keras_metadata.pb", "fingerprint.pb"})
      EXPECT_FALSE(std::filesystem::exists(folder->path() / file)) << file;
  }
}

TEST(ModelEditor, ListsTheSignatureOfANewOp) {
  ModelEditor editor = Must(ModelEditor::Create(Must(Model::Load("testdata/tables/exported"))));
  Must(editor.AddNode(editor.Nodes().back().function(), "trigger", "ControlTrigger", {}));
  EXPECT_NE(Must(editor.Finish()).meta_graphs()[0].FindDeclaredOp("ControlTrigger"), nullptr);
}

TEST(ModelEditor, RefusesAModelThatItCannotWriteWhole) {
  EXPECT_THAT(ModelEditor::Create(Must(Model::Load("testdata/checkpoints/kinds/ckpt"))),
              Fails("a checkpoint has no graph"));
  EXPECT_THAT(ModelEditor::Create(ModelOf(OpText("x", "NoOp", {}, {}, "novelty: 1"))),
              Fails("would lose that field"));
}

}  // namespace
}  // namespace graphkit::test
