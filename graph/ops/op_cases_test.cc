// Small graphs with the answers that TensorFlow gave, each run in every mode.
#include <cmath>

#include "absl/strings/ascii.h"
#include "graphkit/testing/internal/recorded_cases.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::HasSubstr;

// --gtest_filter='*RecordedOp*/Conv2D_*' picks the cases "Conv2D/0", "Conv2D/1" and so on.
class RecordedOp : public ::testing::TestWithParam<size_t> {};

TEST_P(RecordedOp, GivesTensorFlowsAnswerInEveryMode) {
  for (const SessionOptions& options :
       {SessionOptions{}, {.optimize = false}, {.mode = RunMode::kEager}})
    CheckCase(RecordedCases()[GetParam()], options);
}

std::string CaseName(const ::testing::TestParamInfo<size_t>& test) {
  std::string name = RecordedCases()[test.param].name;
  std::ranges::replace_if(name, std::not_fn(absl::ascii_isalnum), '_');
  return name;
}

INSTANTIATE_TEST_SUITE_P(Ops, RecordedOp, ::testing::Range(size_t{0}, RecordedCases().size()),
                         CaseName);

TEST(Ops, HaveRecordedCases) { EXPECT_GT(RecordedCases().size(), 500); }

absl::StatusOr<std::vector<Tensor>> RunOp(const std::string& op, const std::vector<Tensor>& inputs,
                                          const AttrTexts& attrs = {}) {
  std::string graph;
  std::vector<std::string> names;
  for (const Tensor& input : inputs)
    graph += ConstText(names.emplace_back(Cat("in", &input - inputs.data())), input);
  return Must(Session::Create(ModelOf(graph + OpText("out", op, names, attrs)))).Run({}, {"out"});
}

Tensor Ints(const std::vector<int32_t>& values) { return Tensor::Of({std::ssize(values)}, values); }

// TensorFlow 2.19's kernel gives zeros, though tf.round leaves integers as they are.
TEST(Ops, RoundLeavesIntegersAlone) {
  EXPECT_THAT(Must(RunOp("Round", {Ints({-1, 9})}))[0], TensorEq(Ints({-1, 9})));
}

TEST(Ops, IntegerDivisionWrapsInsteadOfTrapping) {
  const std::vector<Tensor> operands = {Ints({INT32_MIN}), Ints({-1})};
  for (const char* op : {"Div", "FloorDiv", "TruncateDiv"})
    EXPECT_THAT(Must(RunOp(op, operands))[0], TensorEq(Ints({INT32_MIN})));
  for (const char* op : {"Mod", "FloorMod", "TruncateMod"})
    EXPECT_THAT(Must(RunOp(op, operands))[0], TensorEq(Ints({0})));
}

TEST(Ops, SizesThatOverflowAreErrors) {
  const Tensor x = Random({2, 2});
  const Tensor huge = Tensor::Of<int64_t>({2}, {INT64_MAX, INT64_MAX});
  for (const auto& result :
       {RunOp("Tile", {x, huge}), RunOp("BroadcastTo", {x, huge}),
        RunOp("Fill", {huge, Tensor::Scalar(1.0F)}), RunOp("Pad", {x, huge.BroadcastTo({2, 2})})}) {
    EXPECT_THAT(result, FailsWith(HasSubstr("too large")));
  }
}

TEST(Ops, RandomOnesHaveTheirDistribution) {
  const auto draw = [](const char* op) {
    return Must(RunOp(op, {Ints({20'000})}, {{"dtype", "type: DT_DOUBLE"}}))[0].ToVector<double>();
  };
  const auto moment = [](const std::vector<double>& values, int power) {
    double sum = 0;
    for (const double x : values) sum += std::pow(x, power);
    return sum / static_cast<double>(values.size());
  };
  EXPECT_NEAR(moment(draw("RandomUniform"), 1), 1.0 / 2, 0.01);
  EXPECT_NEAR(moment(draw("RandomUniform"), 2), 1.0 / 3, 0.01);
  EXPECT_NEAR(moment(draw("RandomStandardNormal"), 1), 0, 0.03);
  EXPECT_NEAR(moment(draw("RandomStandardNormal"), 2), 1, 0.04);
  EXPECT_NEAR(moment(draw("TruncatedNormal"), 2), 0.774, 0.03);
  EXPECT_LT(std::ranges::max(draw("TruncatedNormal")), 2);
}

}  // namespace
}  // namespace graphkit::test
