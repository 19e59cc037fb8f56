// `graphdiff run` and Session::RunSignature on a signature with default values.
#include "graphkit/graph/exec/session.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/shell.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// y = x * scale
std::string ModelWithDefault(const std::string& values) {
  const auto entry = [](const std::string& kind, const std::string& key, const std::string& node) {
    return Cat(kind, " { key: '", key, "' value { name: '", node,
               ":0' dtype: DT_FLOAT tensor_shape { dim { size: 2 } } } } ");
  };
  return Cat("graph_def { ", PlaceholderText("a"), PlaceholderText("b"),
             OpText("c", "Mul", {"a", "b"}), " } signature_def { key: 'serving_default' value { ",
             entry("inputs", "x", "a"), entry("inputs", "scale", "b"), entry("outputs", "y", "c"),
             "defaults { key: 'scale' value { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } ",
             values, " } } } }");
}

TEST(SignatureDefaults, FillInWhatIsNotGiven) {
  const Tensor x = Tensor::Of<float>({2}, {2, 3});
  const Session session = Must(Session::Create(ModelOf(ModelWithDefault("float_val: 10"))));
  EXPECT_THAT(Must(session.RunSignature("serving_default", {{"x", x}})).at("y"),
              TensorEq({20, 30}));
  EXPECT_THAT(Must(session.RunSignature("serving_default", {{"x", x}, {"scale", x}})).at("y"),
              TensorEq({4, 9}));
  const Session damaged = Must(Session::Create(ModelOf(ModelWithDefault("tensor_content: 'a'"))));
  EXPECT_THAT(damaged.RunSignature("serving_default", {{"x", x}}),
              FailsWith(HasSubstr("input \"scale\": its default value cannot be read")));
}

TEST_F(Graphdiff, RunsWithTheSignaturesDefaults) {
  folder_.Write("m.pbtxt", ModelWithDefault("float_val: 10"));
  Must(SaveNpy(Tensor::Of<float>({2}, {2, 3}), folder_.path() / "x.npy"));
  EXPECT_THAT(Shell("graphdiff run m.pbtxt --input x=x.npy").out, HasSubstr("{20, 30}"));
  for (const char* name : {"scale", "b", "b:0"}) {
    EXPECT_THAT(Shell(Cat("graphdiff run m.pbtxt --input x=x.npy --input ", name, "=x.npy")).out,
                HasSubstr("{4, 9}"));
  }
  EXPECT_THAT(
      Shell("graphdiff run m.pbtxt"),
      FieldsAre(0, HasSubstr("y: "), AllOf(HasSubstr("x float32"), Not(HasSubstr("scale")))));
  EXPECT_THAT(Shell("graphdiff run m.pbtxt --shape scale=1").err, HasSubstr("scale float32[1]"));
}

}  // namespace
}  // namespace graphkit::test
