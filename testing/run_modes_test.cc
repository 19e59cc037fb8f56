#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

// What follows "name/" in the names of tests.
std::vector<std::string> VariantsNamed(const std::string& name) {
  const ::testing::UnitTest& all = *::testing::UnitTest::GetInstance();
  std::vector<std::string> found;
  for (int i = 0; i < all.total_test_suite_count(); ++i) {
    for (int j = 0; j < all.GetTestSuite(i)->total_test_count(); ++j) {
      const std::string test = all.GetTestSuite(i)->GetTestInfo(j)->name();
      if (test.starts_with(name + "/")) found.push_back(test.substr(name.size() + 1));
    }
  }
  return found;
}

std::string RunningName() {
  return ::testing::UnitTest::GetInstance()->current_test_info()->name();
}

GRAPHKIT_TEST(Modes, OneBodyRunsInEach, .check_leaks = true) {
  const Expr y = Relu(MatMul(Feed({{1.0, 2.0}}), {{1, -1}, {1, -1}}) + 0.5);
  EXPECT_THAT(y, TensorNear({{3.5, 0}}));
  EXPECT_THAT(FailureOf(y, TensorNear({{3.5, 1}})), HasSubstr("the worst is 0 at [0,1]"));
  EXPECT_THAT(RunningName(), HasSubstr(ToString(CurrentSettings().mode)));
  EXPECT_EQ(y.is_node(), CurrentSettings().mode != Mode::kEager);
  EXPECT_THAT(VariantsNamed("OneBodyRunsInEach"), ElementsAre("eager", "graph", "function"));
}

GRAPHKIT_TEST(Modes, StateIsFreshAndThenLasts, .check_leaks = true) {
  const Variable count(0, {.name = "count"});
  EXPECT_THAT(count, TensorEq(0));
  EXPECT_THAT(count.AssignAdd(2), AllOf(IsOk(), IsOk()));
  const Variable later(10);
  Must(Evaluate(count.AssignAdd(later)));
  EXPECT_THAT(count, TensorEq(12));
}

GRAPHKIT_TEST(Modes, ATestGoesOnAfterAnError) {
  const Variable count(0);
  Must(Evaluate(count.Assign(1)));
  EXPECT_THAT(Feed(1) / 0, StatusIs(absl::StatusCode::kInvalidArgument, HasSubstr("by zero")));
  EXPECT_THAT(Assert(Feed(false), {"no"}), FailsWith(HasSubstr("assertion failed")));
  EXPECT_THAT(MatMul(Feed({1.0}), 1), FailsWith(HasSubstr("MatMul")));
  EXPECT_THAT(count + 1, TensorEq(2));
}

GRAPHKIT_TEST(Modes, ASessionTakesFeeds) {
  const Expr x = Feed({1, 2}, Shape{-1});
  const Expr twice = x * 2;
  const Expr y = twice + 1;
  EXPECT_THAT(CachedSession().Run({y, twice}, {{x, {1, 2}}}),
              IsOkAndHolds(ElementsAre(TensorEq({3, 5}), TensorEq({2, 4}))));
  if (CurrentSettings().mode == Mode::kEager) {
    EXPECT_THAT(Evaluate(y, {{x, {5}}}), FailsWith(HasSubstr("which was computed eagerly")));
  } else {
    EXPECT_THAT(Evaluate(y, {{x, {5}}}), TensorEq({11}));
    EXPECT_THAT(Evaluate(y, {{twice, {7}}}), TensorEq({8}));
  }
  if (CurrentSettings().mode == Mode::kGraph) {
    EXPECT_THAT(
        Must(TestSession::Underlying()).Run({{x.name(), Tensor::Of<int>({1}, {0})}}, {y.name()}),
        IsOkAndHolds(ElementsAre(TensorEq({1}))));
  } else {
    EXPECT_THAT(TestSession::Underlying(), FailsWith(HasSubstr("there is no Session in")));
  }
  EXPECT_THAT(Feed({1, 2}, Shape{3}), FailsWith(HasSubstr("cannot feed int32[2] as [3]")));
}

GRAPHKIT_TEST(Modes, OnlyALoggingSessionLogsAFailedRun) {
  const Expr bad = Feed(1) / 0;
  EXPECT_THAT([&] { LoggingSession().Run(bad).IgnoreError(); }, Logs(HasSubstr("by zero")));
  EXPECT_THAT([&] { LoggingSession().Run(Feed(1)).IgnoreError(); }, Logs(IsEmpty()));
  EXPECT_THAT([&] { CachedSession().Run(bad).IgnoreError(); }, Logs(IsEmpty()));
}

GRAPHKIT_TEST(Modes, AGraphOfOnesOwnIsEvaluatedToo) {
  GraphBuilder graph;
  const GraphScope scope(graph);
  const Expr x = Placeholder("x", DType::kInt32);
  EXPECT_THAT(Evaluate(Variable(2) * x, {{x, 4}}), TensorEq(8));
  EXPECT_THAT(x, FailsWith(HasSubstr("nothing is fed")));
}

TEST(ExpectWhenRun, ChecksEachRoundOfALoop) {
  for (const Mode mode : {Mode::kEager, Mode::kGraph, Mode::kFunction}) {
    const auto count_to = [mode](int limit) {
      const ModeScope scope({.mode = mode});
      const auto step = [](const Exprs& v) {
        ExpectWhenRun(v[0], TensorInRange(0, 2));
        return v[0] + 1;
      };
      Must(Evaluate(While([&](const Exprs& v) { return v[0] < limit; }, step, {Feed(0)})[0]));
      ExpectWhenRun(Feed(limit), TensorEq(3));
    };
    EXPECT_EQ(FailuresIn([&] { count_to(3); }), "");
    EXPECT_THAT(
        FailuresIn([&] { count_to(4); }),
        AllOf(HasSubstr("when it runs: has all its elements in [0, 2]\n  Actual: int32[] 3"),
              HasSubstr("when it runs: is equal to 3")));
  }
}

TEST(SameInAllModes, CatchesAnOpWhoseResultsDiffer) {
  EXPECT_TRUE(SameInAllModes([] { return ArgMin(Relu(Feed(Random({9}))), 0); },
                             {.optimizer = {Optimizer::kOn, Optimizer::kOff}}));
  const auto faulty = [] { return Exprs{Constant(1), Feed({1.0, IsEager() ? 2.0 : 3.0})}; };
  EXPECT_THAT(SameInAllModes(faulty).message(), MatchesInline(R"(
graph differs from eager:
result 1 is float32[2] {1, 3}, where 1 of 2 elements differs
  the worst is 3 at [1], and should be 2
  it would pass with {.atol = 1} or {.rtol = 0.5}
function differs from eager:
result 1 is float32[2] {1, 3}, where 1 of 2 elements differs
  the worst is 3 at [1], and should be 2
  it would pass with {.atol = 1} or {.rtol = 0.5})"));
  EXPECT_TRUE(SameInAllModes(faulty, {}, {.atol = 1}));
  EXPECT_THAT(SameInAllModes([] { return Feed(1) / 0; }).message(), HasSubstr("eager fails: "));
  EXPECT_FALSE(SameInAllModes(faulty, {.modes = {Mode::kEager}}));
}

GRAPHKIT_TEST(Options, ChooseTheControlFlow, .modes = {Mode::kGraph},
              .control_flow = {ControlFlow::kV1, ControlFlow::kV2}) {
  const Expr y = Cond(Feed(true), [] { return Constant(1); }, [] { return Constant(2); })[0];
  EXPECT_THAT(y, TensorEq(1));
  EXPECT_EQ(y.name().find("Merge") != std::string::npos, RunningName().ends_with("v1"));
  EXPECT_THAT(VariantsNamed("ChooseTheControlFlow"), ElementsAre("graph_v1", "graph_v2"));
}

GRAPHKIT_TEST(Options, V1Only, .only = Api::kV1) {
  EXPECT_EQ(CurrentSettings().graph.control_flow, ControlFlow::kV1);
  EXPECT_THAT(VariantsNamed("V1Only"), ElementsAre("graph"));
}

GRAPHKIT_TEST(Options, V2Only, .only = Api::kV2, .infer_shapes = false) {
  EXPECT_EQ(Neg(Feed({1, 2})).shape().has_rank(), IsEager());
  EXPECT_THAT(VariantsNamed("V2Only"), ElementsAre("eager", "function"));
}

GRAPHKIT_TEST(Options, ChooseTheOptimizer, .modes = {Mode::kGraph},
              .optimizer = {Optimizer::kOn, Optimizer::kFoldingOnly, Optimizer::kOff},
              .session = {.deterministic = true, .threads = 1}) {
  const Expr x = Placeholder("x", DType::kFloat32);
  const Expr y = BiasAdd(Conv2D(x, Exp(Random({1, 1, 8, 8}))), Random({8}));
  std::vector<StepProfile> steps;
  Must(Must(TestSession::Underlying())
           .Run({{"x", Random({1, 4, 4, 8})}}, {y.name()}, {.profile = &steps}));
  const size_t expected = RunningName().ends_with("_optimized") ? 1
                          : RunningName().ends_with("_folded")  ? 2
                                                                : 3;
  EXPECT_EQ(steps.size(), expected);
  EXPECT_EQ(CurrentSettings().session.optimize, expected < 3);
  EXPECT_TRUE(CurrentSettings().session.deterministic);
}

GRAPHKIT_TEST(Options, ExposeIntermediates, .modes = {Mode::kGraph, Mode::kFunction},
              .expose_intermediates = true) {
  const TracedFunction f("f", [](const Exprs& in) { return (in[0] * 3).Named("inner") + 1; });
  const Expr y = Cond(Feed(false), [] { return Constant(0); }, [&] { return Constant(1); })[0];
  EXPECT_THAT(f({Feed(2)})[0] + y, TensorEq(8));
  EXPECT_THAT(Intermediates(), Contains(Pair(::testing::EndsWith("f/inner:0"), TensorEq(6))));
}

GRAPHKIT_TEST(Options, IntermediatesAreHiddenByDefault, .placement = Placement::kGpuIfAvailable) {
  EXPECT_THAT(-Feed(1.0) + 1, TensorEq(0));
  EXPECT_THAT(Intermediates(), IsEmpty());
  EXPECT_EQ(CurrentSettings().session.device, IsGpuAvailable() ? "gpu" : "cpu");
}

GRAPHKIT_TEST(Options, AScopeChangesThePlacement) {
  const Variable kept(1.0);
  {
    const SessionScope forced(Placement::kForceGpu);
    EXPECT_FALSE(CurrentSettings().session.cpu_fallback);
    if (!IsGpuAvailable()) {
      EXPECT_THAT(-Constant(1.0), FailsWith(HasSubstr("no GPU")));
    }
    const SessionScope cpu(Placement::kCpu);
    EXPECT_THAT(kept.Assign(2), IsOk());
  }
  EXPECT_EQ(CurrentSettings().session, SessionOptions());
  EXPECT_THAT(kept, TensorEq(2));
}

class Layer : public ::testing::Test {
 public:
  static TestOptions Options() {
    return {.modes = {Mode::kGraph},
            .parameters = {{"dtype", {DType::kFloat32, DType::kInt8}}},
            .check_leaks = true};
  }

 protected:
  const Expr x_ = Feed(Constant({1, 2}, Param<DType>("dtype")));
};

GRAPHKIT_TEST_F(Layer, HasItsFixturesOptions) {
  EXPECT_THAT(x_ + x_, AllOf(TensorEq({2, 4}), HasDType(Param<DType>("dtype"))));
  EXPECT_THAT(VariantsNamed("HasItsFixturesOptions"),
              ElementsAre("graph_dtype_float32", "graph_dtype_int8"));
  EXPECT_THROW(Param<DType>("absent"), std::invalid_argument);
  EXPECT_THROW(Param<bool>("dtype"), std::invalid_argument);
}

GRAPHKIT_TEST_F(Layer, AddsItsOwn, .modes = {Mode::kEager}, .parameters = {{"by", {-1, 3}}}) {
  const auto by = Param<int64_t>("by");
  EXPECT_THAT(x_ * by, TensorEq({by, 2 * by}));
  EXPECT_THAT(VariantsNamed("AddsItsOwn"),
              UnorderedElementsAre("eager_by_minus1_dtype_float32", "eager_by_3_dtype_float32",
                                   "eager_by_minus1_dtype_int8", "eager_by_3_dtype_int8"));
}

TEST(StatusMatchers, LookAtTheCodeAndTheMessage) {
  const absl::StatusOr<int> absent = NotFound("it is gone");
  EXPECT_THAT(absent, AllOf(Not(IsOk()), StatusIs(absl::StatusCode::kNotFound),
                            FailsWith("it is gone"), Not(IsOkAndHolds(1))));
  EXPECT_THAT(FailureOf(absent, IsOk()), HasSubstr("which gives NOT_FOUND: it is gone"));
  EXPECT_THAT(FailureOf(absent, StatusIs(absl::StatusCode::kNotFound, HasSubstr("here"))),
              HasSubstr(R"(is NOT_FOUND with a message that has substring "here")"));
  EXPECT_THAT(FailureOf(absl::OkStatus(), FailsWith(::testing::_)), HasSubstr("is an error"));
  EXPECT_THAT(FailureOf(absl::StatusOr<int>(2), IsOkAndHolds(1)),
              HasSubstr("is OK and holds a value that is equal to 1"));
  EXPECT_THAT([&] { Must(absent); },
              ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("it is gone")));
}

}  // namespace
}  // namespace graphkit::test
