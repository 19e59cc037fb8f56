#include <cmath>

#include "graphkit/graph/ops/registry.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

Tensor Values(const Input& literal, DType dtype = DType::kInvalid) {
  return Must(Constant(literal, dtype).value());
}

TEST(TensorNear, SaysWhatDiffersAndWhatWouldPass) {
  const Tensor x = Values({{1.0, 2.0}, {3.25, 4.5}});
  EXPECT_THAT(x, TensorNear({{1, 2}, {3.25, 4.500001}}));
  EXPECT_THAT(FailureOf(x, TensorNear({{1, 2}, {3, 4}})), MatchesInline(R"(Value of: value
Expected: is near [2,2] {1, 2, 3, 4}
  Actual: float32[2,2] {1, 2, 3.25, 4.5} (of type graphkit::Tensor), where 2 of 4 elements differ
  the worst is 4.5 at [1,1], and should be 4
  it would pass with {.atol = 0.5} or {.rtol = 0.13})"));
  EXPECT_THAT(x, TensorNear({{1, 2}, {3, 4}}, {.atol = 0.5}));
  EXPECT_THAT(x, TensorNear({{1, 2}, {3, 4}}, {.rtol = 0.13}));
  EXPECT_THAT(x, Not(TensorNear({{1, 2}, {3, 4}}, {.rtol = 0.12})));
  EXPECT_THAT(FailureOf(x, Not(TensorNear(x))), HasSubstr("Expected: is not near float32[2,2]"));
}

TEST(TensorNear, GoesByTheDTypeUnlessItIsTold) {
  EXPECT_THAT(Values(1.0009765625, DType::kFloat16), TensorNear(1));
  EXPECT_THAT(Values(1.0009765625), Not(TensorNear(1)));
  EXPECT_THAT(Values(1.000001, DType::kFloat64), Not(TensorNear(1)));
  EXPECT_THAT(Values(INT64_MAX), Not(TensorNear(INT64_MAX - 1)));
  EXPECT_THAT(Values(5), TensorNear(6, {.atol = 1}));
  EXPECT_THAT(Must(MakeComplex(3, 4).value()), Not(TensorNear(MakeComplex(3, 4.01))));
}

TEST(TensorNear, CountsUlpsAsNextafterDoes) {
  for (const float start : {1.0F, 0.99999994F, -1e-45F, 1.1754942e-38F, -3e38F}) {
    float moved = start;
    for (int i = 0; i < 3; ++i) moved = std::nextafter(moved, INFINITY);
    EXPECT_THAT(Tensor::Scalar(moved), TensorNear(Tensor::Scalar(start), {.ulps = 3}));
    EXPECT_THAT(FailureOf(Tensor::Scalar(moved), TensorNear(Tensor::Scalar(start), {.ulps = 2})),
                HasSubstr("{.ulps = 3}"));
  }
}

TEST(TensorNear, HasRulesForNanAndInfinity) {
  const Tensor odd = Tensor::Of<float>({3}, {NAN, INFINITY, -0.0F});
  EXPECT_THAT(odd, TensorEq(Tensor::Of<float>({3}, {NAN, INFINITY, 0})));
  EXPECT_THAT(odd, Not(TensorNear(odd, {.nan_equals_nan = false})));
  EXPECT_THAT(FailureOf(Values(1.0), TensorNear(Tensor::Scalar(INFINITY), {.rtol = 9})),
              HasSubstr("no tolerance covers a NaN or an infinity"));
}

TEST(TensorEq, NeedsTheSameDTypeShapeAndElements) {
  EXPECT_THAT(Values({"a", "b"}), TensorEq({"a", "b"}));
  EXPECT_THAT(FailureOf(Values({"a", "b"}), TensorEq({"a", "c"})),
              HasSubstr(R"(the worst is "b" at [1], and should be "c")"));
  EXPECT_THAT(Values(1.0000001), Not(TensorEq(1)));
  EXPECT_THAT(FailureOf(Values(1), TensorEq(Values(1.0))),
              HasSubstr("whose dtype is int32, not float32"));
  EXPECT_THAT(FailureOf(Values(1), TensorEq(1.5)), HasSubstr("whose dtype is int32, not float32"));
  EXPECT_THAT(FailureOf(Values(1), TensorEq({1})), HasSubstr("whose shape is [], not [1]"));
}

TEST(TensorEq, SeesThatDataIsInAnotherLayout) {
  const Tensor nhwc = Random({1, 2, 3, 4});
  const Tensor nchw = Must(NHWCToNCHW(nhwc));
  const auto says_so = HasSubstr("another layout: it is NCHW where NHWC is expected");
  EXPECT_THAT(FailureOf(nchw, TensorEq(nhwc)), says_so);
  EXPECT_THAT(FailureOf(nchw.Reshape(nhwc.shape()), TensorEq(nhwc)), says_so);
  EXPECT_THAT(FailureOf(Values({{1, 2}, {3, 4}}), TensorEq({{1, 3}, {2, 4}})),
              HasSubstr("if it were transposed"));
  EXPECT_THAT(FailureOf(Random(nhwc.shape()), TensorEq(nhwc)), Not(HasSubstr("would match")));
}

TEST(TensorMatchers, AnErrorFailsEvenUnderNot) {
  EXPECT_THAT(FailureOf(Constant(1) / 0, Not(TensorEq(3))),
              AllOf(HasSubstr("There is no verdict"), HasSubstr("division by zero")));
  EXPECT_THAT(FailureOf(Values(1), Not(TensorEq({{1, 2}, {3}}))), HasSubstr("the expected value"));
  EXPECT_THAT(FailureOf(Tensor(), Not(HasShape({}))), HasSubstr("there is no value"));
}

TEST(TensorWithinRelativeError, DividesByBothSizes) {
  EXPECT_THAT(Values({3.0, 0.0}), TensorWithinRelativeError({1, 0}, 0.5));
  EXPECT_THAT(FailureOf(Values({3.0, 0.0}), TensorWithinRelativeError({1, 0}, 0.49)),
              HasSubstr("it would pass with a relative error of 0.5"));
  EXPECT_THAT(Values(1e-9), TensorWithinRelativeError(0, 0.1, 1e-8));
  EXPECT_THAT(Values(1e-9), Not(TensorWithinRelativeError(0, 0.1)));
}

TEST(TensorMatchers, CheckRangesAndSets) {
  const Tensor x = Values({0.0, 0.5, 1.0});
  EXPECT_THAT(x, AllOf(TensorInRange(0, 1), TensorInSet({1, 0.5, 0, 7})));
  EXPECT_THAT(FailureOf(x, TensorInRange(0, 1, {.open_low = true, .open_high = true})),
              AllOf(HasSubstr("in (0, 1)"),
                    HasSubstr("2 of 3 elements are outside; the first is 0 at [0]")));
  EXPECT_THAT(Tensor::Scalar(NAN), Not(TensorInRange(-INFINITY, INFINITY)));
  EXPECT_THAT(FailureOf(x, TensorInSet({0, 1})), HasSubstr("the first is 0.5 at [1]"));
}

TEST(TensorMatchers, CheckShapeDTypeAndDevice) {
  const Tensor x = Random({2, 3});
  EXPECT_THAT((std::vector{x}),
              ElementsAre(AllOf(HasShape({-1, 3}), HasDType(DType::kFloat32), IsOnDevice("cpu"))));
  EXPECT_THAT(FailureOf(x, HasShape({3, -1})), HasSubstr("whose shape is [2,3]"));
  EXPECT_THAT(FailureOf(x, HasDType(DType::kInt8)), HasSubstr("whose dtype is float32"));
  EXPECT_THAT(FailureOf(x, IsOnDevice("gpu")), HasSubstr("which is on cpu"));
}

TEST(TensorInFormat, ChecksFormatShapeAndDataThroughConvolutions) {
  using enum MemoryFormat;
  for (const MemoryFormat format : {kChannelsLast, kChannelsLast3d}) {
    const bool is_3d = format == kChannelsLast3d;
    const Tensor filter = Random(is_3d ? Shape{1, 2, 3, 3, 5} : Shape{2, 3, 3, 5});
    const auto convolve = [&](const Tensor& x) {
      return is_3d ? Conv3D(x, filter, {.padding = "SAME", .data_format = "NCDHW"})
                   : Conv2D(x, filter, {.strides = {2, 1}, .data_format = "NCHW"});
    };
    const Tensor x = Random(is_3d ? Shape{2, 3, 4, 6, 7} : Shape{2, 3, 6, 7});
    const Expr plain = convolve(x);
    const Expr y = convolve(Must(ToMemoryFormat(x, format)));
    EXPECT_THAT(y, TensorInFormat(format, plain));
    EXPECT_THAT(plain, TensorInFormat(kContiguous, y));
    EXPECT_THAT(FailureOf(plain, TensorInFormat(format, y)),
                AllOf(HasSubstr("which is contiguous"), HasSubstr("though its values match")));
    EXPECT_THAT(FailureOf(y, TensorInFormat(format, plain + 1)), HasSubstr("elements differ"));
    EXPECT_THAT(FailureOf(y, TensorInFormat(format, x)), HasSubstr("whose shape is"));
  }
}

TEST(Random, GivesNewValuesUnlessItIsSeeded) {
  EXPECT_THAT(Random({8}), Not(TensorEq(Random({8}))));
  EXPECT_THAT(Random({8}, {.seed = 5}), TensorEq(Random({8}, {.seed = 5})));
  EXPECT_THAT(Random({64}, {.dtype = DType::kInt8, .low = 3, .high = 5}), TensorInSet({3, 4}));
}

TEST(OpTestCase, TakesEachKindOfExpectation) {
  const auto sums_to_one = [](const Tensor& y) {
    const float sum = y.data<float>()[0] + y.data<float>()[1];
    return std::abs(sum - 1) < 1e-6 ? "" : Cat("the sum is ", sum);
  };
  ExpectPasses({.op = "TopKV2",
                .inputs = {{1.0, 4.0, 2.0}, 2},
                .outputs = {TensorNear({4.01, 2}, {.atol = 0.02}), TensorEq({1, 2})}});
  ExpectPasses({.op = "LeakyRelu",
                .inputs = {{-4, 0}},
                .attrs = {{"alpha", 0.5}},
                .outputs = {TensorWithinRelativeError({-2.001, 0}, 1e-3)}});
  ExpectPasses(
      {.op = "Softmax", .inputs = {Random({2})}, .outputs = {TensorSatisfies({2}, sums_to_one)}});

  const auto failure = [](const OpTestCase& test) {
    return FailuresIn([&] { ExpectPasses(test); });
  };
  EXPECT_THAT(
      failure(
          {.op = "Neg", .inputs = {{1.0, 2.0}}, .outputs = {TensorSatisfies({2}, sums_to_one)}}),
      AllOf(HasSubstr("Neg fails:\noutput 0"), HasSubstr("where the sum is -3"),
            HasSubstr("cpu, eager; cpu, graph on constants"),
            HasSubstr("function on feeds of unknown rank")));
  EXPECT_THAT(failure({.op = "Neg", .inputs = {1}}), HasSubstr("it has 1 output, not 0"));
  EXPECT_THAT(failure({.op = "Nge", .inputs = {1}}), HasSubstr("there is no such op"));
}

TEST(OpTestCase, HoldsTheShapeRuleToTheRealOutput) {
  const auto guess = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    return Shapes{c.shape(0).IsKnown() ? c.shape(0) : Shape{1}};
  };
  const auto copy = [](const KernelContext& c) {
    Copy(c.input(0), c.output());
    return absl::OkStatus();
  };
  static const absl::Status registered =
      RegisterOp({.name = "GuessesItsShape", .shape = guess, .cpu = copy},
                 {.inputs = {"x: T"}, .outputs = {"y: T"}});
  Must(registered);
  const OpTestCase test = {
      .op = "GuessesItsShape", .inputs = {{1, 2}}, .outputs = {TensorEq({1, 2})}};
  EXPECT_THAT(FailuresIn([&] { ExpectPasses(test); }),
              HasSubstr("output 0 is int32[2], but the shape rule gave int32[1]\n"
                        "    Seen: cpu, graph on feeds of unknown sizes"));
}

}  // namespace
}  // namespace graphkit::test
