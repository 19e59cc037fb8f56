#include "graphkit/graph/model/names.h"

#include "graphkit/graph/exec/session.h"
#include "graphkit/graph/model/editor.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;

TEST(Names, EachNameOfANodeInAFunctionFindsIt) {
  const Model model = Must(Model::Load("testdata/keras/exported"));
  const MetaGraph& meta = *Must(model.MainGraph());
  const std::string in_file = Must(SummarizeNode(model, "dense_1/MatMul")).name;
  EXPECT_THAT(in_file, HasSubstr("__call__"));
  const std::string path = Must(PathToTensor(meta, "dense_1/MatMul"));
  for (const std::string& name : {in_file, path, std::string("functional_1/dense_1/MatMul"),
                                  std::string(".../dense_1/MatMul"),
                                  std::string("serving_default/functional_1/dense_1/MatMul")}) {
    EXPECT_EQ(Must(PathToTensor(meta, name + ":0")), path + ":0") << name;
    EXPECT_EQ(Must(SummarizeNode(model, name)).name, in_file) << name;
    EXPECT_EQ(Must(Must(ModelEditor::Create(model)).Find(name)).op(), "MatMul") << name;
  }
  // Each signature has its own call of the function.
  EXPECT_NE(Must(PathToTensor(meta, in_file, "serve")), path);
  EXPECT_EQ(Must(PathToTensor(meta, "serve/dense_1/MatMul")),
            Must(PathToTensor(meta, in_file, "serve")));
}

TEST(Names, AnEndMustBeWholeAndUnique) {
  const Model model = ModelOf(ConstText("x", Tensor::Scalar(2.0F)) +
                              OpText("a/c1/Neg", "Neg", {"x"}, {{"T", "type: DT_FLOAT"}}) +
                              OpText("a/c2/Neg", "Neg", {"a/c1/Neg"}, {{"T", "type: DT_FLOAT"}}) +
                              OpText("c2/Neg", "Abs", {"x"}));
  const MetaGraph& meta = *Must(model.MainGraph());
  EXPECT_EQ(Must(PathToTensor(meta, "c1/Neg")), "a/c1/Neg");
  EXPECT_EQ(Must(PathToTensor(meta, "c2/Neg")), "c2/Neg");
  EXPECT_THAT(ErrorOf(PathToTensor(meta, "Neg")), HasSubstr("fits 3 nodes"));
  EXPECT_THAT(ErrorOf(PathToTensor(meta, "1/Neg")), HasSubstr("there is no node"));
  EXPECT_EQ(meta.graph().node(Must(FindTensorByEnd(meta.graph(), "c1/Neg")).node).name, "a/c1/Neg");
}

TEST(Names, ALayerStandsForItsResult) {
  const Model model = Must(Model::Load("testdata/keras/exported"));
  EXPECT_THAT(Must(PathToTensor(*Must(model.MainGraph()), "dense_1")),
              EndsWith("/dense_1/BiasAdd"));
}

// A signature that names a missing node is damaged, whatever other node ends like that.
TEST(Names, ASessionTakesOnlyWholeNames) {
  const Session session = Must(Session::Create(ModelOf(ConstText("old/out", Tensor::Scalar(1)))));
  EXPECT_THAT(ErrorOf(session.Run({}, {"out:0"})), HasSubstr("there is no node"));
}

TEST(Names, ANodeInALoopCanBeShownButNotFetched) {
  const Model model = Must(Model::Load("testdata/keras/exported"));
  EXPECT_THAT(Must(SummarizeNode(model, "while/lstm_cell_1/Tanh")).name, EndsWith("/Tanh"));
  EXPECT_THAT(ErrorOf(PathToTensor(*Must(model.MainGraph()), "while/lstm_cell_1/Tanh")),
              HasSubstr("in a loop"));
}

}  // namespace
}  // namespace graphkit::test
