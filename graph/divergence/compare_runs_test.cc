#include "graphkit/graph/divergence/compare_runs.h"

#include "graphkit/graph/exec/freeze.h"
#include "graphkit/graph/passes/change_layout.h"
#include "graphkit/kernels/tensor/npy.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Of y = body(x).
Model Build(const std::function<Expr(const Expr&)>& body,
            const Spec& input = {DType::kFloat32, {-1, 8}}, const GraphOptions& options = {}) {
  GraphBuilder graph(options);
  const GraphScope scope(graph);
  Identity(body(Placeholder("x", input.dtype, input.shape))).Named("y");
  return Must(graph.ToModel(ModelKind::kGraphDef));
}

Tensor Weights(const Shape& shape, uint64_t seed) {
  return Random(shape, {.low = -0.5, .high = 0.5, .seed = seed});
}

// Each cause's node, and after a colon the changes that explain it.
std::vector<std::string> Causes(const Model& a, const Model& b,
                                const RunDiffOptions& options = {}) {
  const Diff diff = Must(CompareRuns(a, b, options));
  EXPECT_EQ(diff.run->outputs_agree, diff.run->causes.empty());
  std::vector<std::string> causes;
  for (const RunDiff::Cause& cause : diff.run->causes) {
    causes.push_back(cause.a + ":");
    for (const size_t i : cause.changes)
      causes.back() += " " + (diff.changes[i].a.empty() ? diff.changes[i].b : diff.changes[i].a);
  }
  return causes;
}

struct Cnn {
  std::vector<int> altered;  // Layers with other filters.
  bool is_folded = false;

  Model Make() const {
    return Build(
        [&](Expr x) {
          for (int layer = 0; layer < 5; ++layer) {
            const NameScope name(Cat("layer", layer));
            const Tensor filter =
                Weights({3, 3, 4, 4}, layer + 100 * std::ranges::count(altered, layer));
            const Tensor scale = Random({4}, {.low = 0.5, .high = 2, .seed = layer});
            const Tensor bias = Weights({4}, 50 + layer);
            const Tensor folded = [&] {
              const EagerScope eager;
              return Must(Mul(filter, scale).value());
            }();
            x = Conv2D(x, is_folded ? folded : filter, {.padding = "SAME"});
            x = Tanh(BiasAdd(is_folded ? x : x * scale, bias));
          }
          return x;
        },
        {DType::kFloat32, {-1, 4, 4, 4}});
  }
};

TEST(CompareRuns, FindsEachIndependentCause) {
  EXPECT_THAT(
      Causes(Cnn().Make(), Cnn{.altered = {1, 3}}.Make()),
      ElementsAre("layer1/Conv2D: layer1/Conv2D/filter", "layer3/Conv2D: layer3/Conv2D/filter"));
}

TEST(CompareRuns, LooksPastAFoldedScale) {
  EXPECT_THAT(Causes(Cnn().Make(), Cnn{.is_folded = true}.Make()), IsEmpty());
  EXPECT_THAT(Causes(Cnn().Make(), Cnn{.altered = {2}, .is_folded = true}.Make()),
              ElementsAre(HasSubstr("layer2/Conv2D: ")));
}

// The images are as wide as they are deep, so only the values tell the layouts apart.
TEST(CompareRuns, ComparesAcrossLayouts) {
  const auto turned = [](const Cnn& cnn) { return Must(ChangeLayout(cnn.Make(), Layout::kNCHW)); };
  const RunDiff same = *Must(CompareRuns(Cnn().Make(), turned({}))).run;
  EXPECT_TRUE(same.outputs_agree);
  EXPECT_GE(same.points.size(), 20);
  EXPECT_THAT(same.points,
              ::testing::Each(::testing::Field(&RunDiff::Point::total, ::testing::Lt(1e-5))));
  EXPECT_THAT(Causes(Cnn().Make(), turned({.altered = {3}})),
              ElementsAre(HasSubstr("layer3/Conv2D: ")));
}

TEST(CompareRuns, FollowsASavedModelIntoItsFunctionsAndVariables) {
  const Model before = Must(Model::Load("testdata/keras/exported"));
  const Model after = Must(Model::Load("testdata/keras/retrained"));
  const Model frozen = Must(Freeze(before, {.keep = {"StatefulPartitionedCall_1"}}));
  EXPECT_THAT(Causes(before, Must(Model::Load("testdata/keras/exported_elsewhere"))), IsEmpty());
  EXPECT_THAT(Causes(before, frozen), IsEmpty());
  const std::vector<std::string> causes = Causes(before, after);
  ASSERT_THAT(causes, Not(IsEmpty()));
  EXPECT_THAT(causes[0], AllOf(::testing::StartsWith("__inference_"), EndsWith("VARIABLE_VALUE")));
  EXPECT_EQ(Causes(frozen, after).size(), causes.size());
}

TEST(CompareRuns, BlamesALoopOrABranchOfEitherGeneration) {
  for (const ControlFlow flow : {ControlFlow::kV1, ControlFlow::kV2}) {
    const auto make = [&](double first, double inner) {
      return Build(
          [&](const Expr& x) {
            const Expr start = Tanh(Mul(x, first).Named("scaled"));
            const Exprs looped =
                While([](const Exprs& v) { return v[0] < 3; },
                      [&](const Exprs& v) { return Exprs{v[0] + 1, v[1] * inner}; }, {0, start});
            return Cond(Sum(Square(x)) > 0, [&] { return Sin(looped[1]); }, [&] { return x; })[0];
          },
          {DType::kFloat32, {2, 8}}, {.control_flow = flow});
    };
    EXPECT_THAT(Causes(make(1, 2), make(3, 2)), ElementsAre("scaled: scaled/y"));
    EXPECT_THAT(Causes(make(1, 2), make(3, 1.5)),
                ElementsAre("scaled: scaled/y", HasSubstr("Mul/y")));
  }
}

TEST(CompareRuns, SeesASmallErrorThatGrowsOrThatAMaskHides) {
  const auto amplified = [](double factor) {
    return Build([&](const Expr& x) { return Sin(Neg(Mul(x, factor).Named("small")) * 1000); });
  };
  EXPECT_THAT(Causes(amplified(1), amplified(1.000002)), ElementsAre("small: small/y"));
  const auto masked = [](double shift) {
    return Build([&](const Expr& x) {
      return Softmax(Add(x, {-1e9, 0, 0, shift, 0, 0, 0, 0}).Named("masked"));
    });
  };
  EXPECT_THAT(Causes(masked(0), masked(0.1)), ElementsAre("masked: masked/y"));
}

TEST(CompareRuns, MeasuresTheOutputs) {
  const Feeds inputs = {{"x", Tensor::Of<double>({2}, {3, 4})}};
  const auto shifted = [](double by) {
    return Build([&](const Expr& x) { return x + Constant({by, 0.0}); }, {DType::kFloat32, {2}});
  };
  const Discrepancy d =
      Must(CompareRuns(shifted(0), shifted(-3), {.inputs = inputs})).run->outputs[0].discrepancy;
  EXPECT_THAT(
      d, ::testing::FieldsAre("", 1, 2, 3, 1, 0.75, ::testing::DoubleEq(0.8), ::testing::_, ""));
  EXPECT_THAT(Causes(shifted(0), shifted(-3), {.inputs = inputs, .atol = 3}), IsEmpty());
}

TEST(CompareRuns, SaysWhenAgreementProvesLittle) {
  const auto warnings = [](const std::function<Expr(const Expr&)>& body,
                           const RunDiffOptions& options = {}) {
    return Must(CompareRuns(Build(body), Build(body), options)).run->warnings;
  };
  const auto faint = [](const Expr& x) { return x * 1e-7 + 0.5; };
  EXPECT_THAT(warnings([](const Expr& x) { return Softmax(x); }), IsEmpty());
  EXPECT_THAT(warnings([](const Expr& x) { return Softmax(x * 1e5); }),
              ElementsAre(HasSubstr("proves little")));
  EXPECT_THAT(warnings(faint), ElementsAre(HasSubstr("hardly depends on the inputs")));
  EXPECT_THAT(warnings(faint, {.inputs = {{"x", Random({1, 8})}}}),
              ElementsAre(HasSubstr("hardly depends on the inputs")));
  EXPECT_THAT(warnings([](const Expr& x) { return x * RandomUniform({8}); }),
              ElementsAre(EndsWith(R"(their names: "RandomUniform" (RandomUniform))")));
}

TEST(CompareRuns, AnOutputMustKeepItsShape) {
  EXPECT_THAT(Causes(Build([](const Expr& x) { return Reshape(x, {2, 4}); }),
                     Build([](const Expr& x) { return Reshape(x, {8}); })),
              ElementsAre(HasSubstr("y:")));
}

TEST(CompareRuns, NamesTheFirstNan) {
  const RunDiff run = *Must(CompareRuns(Build([](const Expr& x) { return Exp(Sqrt(Abs(x))); }),
                                        Build([](const Expr& x) { return Exp(Sqrt(Neg(x))); })))
                           .run;
  EXPECT_FALSE(run.outputs_agree);
  EXPECT_FALSE(run.first_non_finite_a);
  EXPECT_THAT(run.first_non_finite_b,
              ::testing::Optional(::testing::FieldsAre("Sqrt", "Sqrt", true)));
}

TEST(CompareRuns, KeepsIndicesWithinTheSmallerTable) {
  const auto embedding = [](int64_t rows) {
    return Build([&](const Expr& x) { return Gather(Weights({rows, 2}, 1), Reshape(x, {-1})); },
                 {DType::kInt32, {-1, -1}});
  };
  // Ids that only A has a row for show that B has lost something.
  EXPECT_THAT(CompareRuns(embedding(50), embedding(30)), FailsWith(HasSubstr("in [0, 50)")));
  const RunDiff run =
      *Must(CompareRuns(embedding(30), embedding(50), {.shapes = {{"x", {4, 99}}}})).run;
  EXPECT_TRUE(run.outputs_agree);
  EXPECT_THAT(run.inputs[0].range, ::testing::Optional(::testing::Pair(0, 30)));
  EXPECT_EQ(run.outputs[0].spec.shape, (Shape{396, 2}));
  EXPECT_THAT(CompareRuns(embedding(50), embedding(30), {.ranges = {{"x", {40, 41}}}}),
              FailsWith(HasSubstr("40")));
}

TEST(CompareRuns, PairsInputsAndOutputs) {
  const auto make = [](const std::string& left, const std::string& right,
                       const std::string& prefix) {
    GraphBuilder graph;
    const GraphScope scope(graph);
    const Expr a = Placeholder(left, DType::kFloat32, {3});
    const Expr b = Placeholder(right, DType::kFloat32, {3});
    Exp(Sub(a, b).Named(prefix + "difference")).Named(prefix + "first");
    Mul(a, b).Named(prefix + "second");
    return Must(graph.ToModel(ModelKind::kGraphDef));
  };
  const Model model = make("a", "b", "");
  EXPECT_THAT(make("p", "q", "new_"), ComputesSameAs(model));
  EXPECT_THAT(make("b", "a", ""), Not(ComputesSameAs(model)));
  EXPECT_THAT(make("b", "a", ""), ComputesSameAs(model, {.pairs = {{"a", "b"}, {"b", "a"}}}));
  EXPECT_THAT(make("b", "a", ""), ComputesSameAs(model, {.outputs = {"second"}}));
  EXPECT_THAT(
      make("b", "a", "new_"),
      ComputesSameAs(model, {.outputs = {"first"}, .inputs = {{"difference", Random({3})}}}));
  EXPECT_THAT(CompareRuns(model, model, {.outputs = {"frist"}}),
              FailsWith(HasSubstr(R"(did you mean "first")")));
  EXPECT_THAT(CompareRuns(model, model, {.pairs = {{"c", "a"}}}),
              FailsWith(HasSubstr(R"(no node "c")")));
}

TEST(CompareRuns, TheMatcherSaysWhereTheyPart) {
  EXPECT_THAT(FailureOf(Cnn{.altered = {4}}.Make(), ComputesSameAs(Cnn().Make())),
              AllOf(HasSubstr("The outputs differ"),
                    HasSubstr("1. layer4/Conv2D (Conv2D): adds an error of")));
  EXPECT_THAT(Cnn().Make(), ComputesSameAs(Cnn().Make(), {.b = {.mode = RunMode::kEager}}));
}

TEST(CompareRuns, AReproHoldsJustTheCause) {
  const TempFolder folder;
  const std::filesystem::path repro = folder.path() / "repro";
  Must(CompareRuns(Cnn().Make(), Cnn{.altered = {3}}.Make(), {.repro = repro}));
  const Model a = Must(Model::Load(repro / "a.pb"));
  EXPECT_THAT(CountOps(a), IsOkAndHolds(ElementsAre(std::pair("Const", 1), std::pair("Conv2D", 1),
                                                    std::pair("Placeholder", 1))));
  EXPECT_THAT(Causes(a, Must(Model::Load(repro / "b.pb")),
                     {.inputs = {{"repro_input_0", Must(LoadNpy(repro / "repro_input_0.npy"))}}}),
              Contains("layer3/Conv2D: layer3/Conv2D/filter"));
}

}  // namespace
}  // namespace graphkit::test
