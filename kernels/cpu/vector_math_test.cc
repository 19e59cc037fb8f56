#include "graphkit/kernels/cpu/vector_math.h"

#include <cfloat>
#include <cmath>
#include <numbers>

#include "graphkit/testing/internal/on_each_target.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {
namespace {

// The edges of every function's domain, and a sweep over all magnitudes. Not a multiple of any
// vector.
std::vector<float> Samples() {
  std::vector<float> values = {NAN};
  for (const float x : {0.0F, 0.5F, 1.5F, 2.5F, 6.0F, 88.0F, 89.0F, 104.0F, 200.0F, FLT_MIN,
                        FLT_TRUE_MIN, FLT_MAX, INFINITY}) {
    values.insert(values.end(), {x, -x});
  }
  for (int step = -600; step < 600; ++step) {
    const float x = std::pow(1.07F, static_cast<float>(step));
    values.insert(values.end(), {x, -x});
  }
  return values;
}

// So that a new vector form cannot go without a test.
void ExpectAllAreListed(const auto& references, int operands) {
  for (size_t i = 0; i < scalar::kFacts.size(); ++i) {
    const auto function = static_cast<ScalarFunction>(i);
    EXPECT_EQ(references.contains(function),
              scalar::kFacts[i].operands == operands && cpu::VectorFormOf(function) != nullptr)
        << scalar::kFacts[i].name;
  }
}

class VectorMath : public OnEachTarget {};
INSTANTIATE_TEST_SUITE_P(, VectorMath, EachTarget(), NameOfTarget);

TEST_P(VectorMath, UnaryFunctionsMatchLibmEverywhere) {
  using enum ScalarFunction;
  const std::map<ScalarFunction, double (*)(double)> references = {
      {kAbs, std::fabs},
      {kCeil, std::ceil},
      {kElu, [](double x) { return x < 0 ? std::expm1(x) : x; }},
      {kErf, std::erf},
      {kErfc, std::erfc},
      {kExp, std::exp},
      {kFloor, std::floor},
      {kGelu, [](double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }},
      {kLog, std::log},
      {kNeg, [](double x) { return -x; }},
      {kReciprocal, [](double x) { return 1 / x; }},
      {kRelu, [](double x) { return x < 0 ? 0 : x; }},
      {kRelu6, [](double x) { return x < 0   ? 0
                                     : x > 6 ? 6
                                             : x; }},
      {kRound, std::nearbyint},
      {kRsqrt, [](double x) { return 1 / std::sqrt(x); }},
      {kSigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {kSqrt, std::sqrt},
      {kSquare, [](double x) { return x * x; }},
      // It stands for x * Sigmoid(x) in float32, where the exponential can overflow.
      {kSwish, [](double x) { return x / (1.0 + std::exp(static_cast<float>(-x))); }},
      {kTanh, std::tanh},
      {kTanhGelu, [](double x) {
         return x / 2 *
                (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
       }}};
  ExpectAllAreListed(references, 1);
  const std::vector<float> samples = Samples();
  const Tensor x = Tensor::Of({std::ssize(samples)}, samples);
  for (const auto& [function, reference] : references) {
    const Tensor expected = Must(x.Clone());
    for (float& value : expected.mutable_data<float>())
      value = static_cast<float>(reference(value));
    const Tensor actual = Must(x.Clone());
    ForEachRow({&actual, &actual}, cpu::VectorFormOf(function));
    // Highway promises 4 units in the last place. Below FLT_MIN those are absolute.
    // GELU's tail magnifies the rounding of x * x, though far less than 1 + erf(x) does its own.
    const double atol = function == kGelu || function == kTanhGelu ? 1e-8 : FLT_MIN;
    EXPECT_THAT(actual, TensorNear(expected, {.rtol = 4 * FLT_EPSILON, .atol = atol}))
        << scalar::FactsOf(function).name;
  }
}

TEST_P(VectorMath, BinaryFunctionsBroadcastAndKeepNan) {
  using enum ScalarFunction;
  const std::map<ScalarFunction, float (*)(float, float)> references = {
      {kAdd, [](float a, float b) { return a + b; }},
      {kSub, [](float a, float b) { return a - b; }},
      {kMul, [](float a, float b) { return a * b; }},
      {kDiv, [](float a, float b) { return a / b; }},
      {kMax, [](float a, float b) { return std::isunordered(a, b) ? NAN : std::max(a, b); }},
      {kMin, [](float a, float b) { return std::isunordered(a, b) ? NAN : std::min(a, b); }},
      {kLeakyRelu, [](float a, float b) { return a > 0 ? a : a * b; }},
      {kSquaredDifference, [](float a, float b) { return (a - b) * (a - b); }}};
  ExpectAllAreListed(references, 2);
  std::vector<float> samples = Samples();
  samples.resize(37);
  const Tensor row = Tensor::Of({37}, samples);
  for (const auto& [function, reference] : references) {
    std::vector<float> table;
    for (const float a : samples) {
      for (const float b : samples) table.push_back(reference(a, b));
    }
    const Tensor expected = Tensor::Of({37, 37}, table);
    const Tensor actual = Must(Tensor::Allocate(DType::kFloat32, {37, 37}));
    cpu::Apply(function, row.Reshape({37, 1}), row, actual);
    EXPECT_THAT(actual, TensorEq(expected)) << scalar::FactsOf(function).name;
    cpu::Apply(function, row, row.Reshape({37, 1}), actual);
    EXPECT_THAT(actual, TensorEq(expected.Permute({1, 0}))) << scalar::FactsOf(function).name;
  }
}

TEST_P(VectorMath, SoftmaxIsStableAtEveryLength) {
  for (int64_t size = 1; size < 40; ++size) {
    const Tensor logits = Random({size}, {.seed = size});
    std::vector<float> expected;
    double sum = 0;
    for (float& logit : logits.mutable_data<float>())
      sum += std::exp(double{logit = 1000 + 8 * logit} - 1000);
    for (const float logit : logits.data<float>())
      expected.push_back(std::exp(logit - 1000.0) / sum);
    cpu::Softmax(logits, logits);
    EXPECT_THAT(logits, TensorNear(Tensor::Of({size}, expected), {.rtol = 1e-6}));
  }
}

}  // namespace
}  // namespace graphkit::test
