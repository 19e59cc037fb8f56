#include "swap_activation.h"

#include "graphkit/graph/model/save.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/testing.h"

namespace example {
namespace {

using namespace graphkit::test;
using ::testing::HasSubstr;
using ::testing::Not;

TEST(SwapActivation, ChangesOnlyTheActivations) {
  const Model model = Must(Model::Load("testdata/keras/dense"));
  const Model edited = Must(SwapActivation(model, "Relu", "Elu"));
  EXPECT_THAT(edited, Not(ContainsOp("Relu")));
  EXPECT_THAT(edited,
              HasNode(OpIs("Elu"), FunctionIs(HasSubstr("__call__")), InputsAre(OpIs("BiasAdd"))));
  EXPECT_THAT(SwapActivation(edited, "Elu", "Relu"), EqualsMetaGraph(model));
}

TEST(SwapActivation, SavesAModelThatGivesWhatKerasGives) {
  const TempFolder folder;
  const Model model = Must(Model::Load("testdata/keras/dense"));
  Must(SaveFolder(Must(SwapActivation(model, "Relu", "Elu")), folder.path(), Encoding::kBinary));

  const Session session = Must(Session::Create(Must(Model::Load(folder.path()))));
  const Tensor x = Must(LoadNpy("testdata/keras/dense/x.npy"));
  EXPECT_THAT(Must(session.RunSignature("serving_default", {{"x", x}})).at("output_0"),
              TensorNear(Must(LoadNpy("testdata/keras/dense/elu_y.npy"))));
}

}  // namespace
}  // namespace example
