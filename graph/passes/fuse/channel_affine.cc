#include "graphkit/graph/passes/fuse/channel_affine.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/kernels/device/scalar_functions.h"

namespace graphkit {
namespace {

using Values = std::vector<double>;

struct Term {
  Values scale;
  Values bias;
};

// One value per channel, from a constant that broadcasts along every other axis of `shape`.
std::optional<Values> PerChannel(const Tensor* constant, const Shape& shape, ChannelAxes axes) {
  if (constant == nullptr) return std::nullopt;
  Tensor spread = constant->BroadcastTo(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axis >= axes.begin && axis < axes.end) continue;
    if (shape[axis] == 0 || (shape[axis] > 1 && spread.strides()[axis] != 0)) return std::nullopt;
    spread = spread.Slice(axis, 0, 1);
  }
  const std::vector<float> values = spread.ToVector<float>();
  return Values(values.begin(), values.end());
}

std::optional<Term> ArithmeticTerm(ScalarFunction function, int slot, Values constant) {
  using enum ScalarFunction;
  const size_t channels = constant.size();
  if (function == kAdd) return Term{Values(channels, 1), std::move(constant)};
  if (function == kMul) return Term{std::move(constant), Values(channels, 0)};
  if (function == kSub && slot == 1) return Term{Values(channels, -1), std::move(constant)};
  if (slot != 0) return std::nullopt;
  for (double& x : constant) x = function == kSub ? -x : 1 / x;
  return function == kSub ? Term{Values(channels, 1), std::move(constant)}
                          : Term{std::move(constant), Values(channels, 0)};
}

// For ops whose other inputs are vectors that go with the axis their data_format names.
std::optional<Term> VectorTerm(const Program& program, NodeId id) {
  const Attrs& attrs = program.steps[id].call.attrs;
  if (attrs.GetOr("is_training", false)) return std::nullopt;
  std::vector<Values> vectors;
  for (const Endpoint input : absl::MakeSpan(program.graph.node(id).inputs).subspan(1)) {
    const Tensor* constant = program.constant(input);
    if (constant == nullptr || constant->dtype() != DType::kFloat32) return std::nullopt;
    vectors.push_back(*PerChannel(constant, constant->shape(),
                                  {0, 1}));  // NOLINT(bugprone-unchecked-optional-access)
  }
  if (vectors.size() == 1) return ArithmeticTerm(ScalarFunction::kAdd, 0, vectors[0]);
  Term term = {vectors[0], vectors[1]};
  const Values& mean = vectors[2];
  const Values& variance = vectors[3];
  for (size_t c = 0; c < mean.size(); ++c) {
    term.scale[c] /= std::sqrt(variance[c] + attrs.Get<float>("epsilon"));
    term.bias[c] -= mean[c] * term.scale[c];
  }
  return term;
}

std::optional<Term> TermOf(const Program& program, Use use, ChannelAxes axes) {
  const Node& node = program.graph.node(use.consumer);
  const Step& step = program.steps[use.consumer];
  const Shape& shape = step.outputs[0].shape();
  const OpTraits traits = step.traits();
  if (traits.kind == OpKind::kBiasAdd || traits.kind == OpKind::kBatchNorm) {
    const int axis = IsChannelsFirst(step.call.attrs) ? 1 : shape.rank() - 1;
    return use.slot == 0 && axis == axes.begin && axes.end == axis + 1
               ? VectorTerm(program, use.consumer)
               : std::nullopt;
  }
  using enum ScalarFunction;
  for (const ScalarFunction function : {kAdd, kSub, kMul, kDiv}) {
    if (traits.function != function || node.inputs.size() != 2) continue;
    std::optional<Values> constant =
        PerChannel(program.constant(node.inputs[1 - use.slot]), shape, axes);
    if (constant) return ArithmeticTerm(function, use.slot, *std::move(constant));
  }
  return std::nullopt;
}

Tensor ToTensor(const Values& values, double neutral) {
  if (std::ranges::count(values, neutral) == std::ssize(values)) return {};
  return Tensor::Of<float>({std::ssize(values)}, {values.begin(), values.end()});
}

}  // namespace

bool ChannelAffine::Absorb(const Program& program, Use use, ChannelAxes axes) {
  std::optional<Term> term = TermOf(program, use, axes);
  if (!term) return false;
  for (size_t c = 0; c < scale_.size(); ++c) {
    term->bias[c] += bias_[c] * term->scale[c];
    term->scale[c] *= scale_[c];
  }
  // Folded into the weights, an infinite factor would turn sums into NaN.
  const auto is_finite = [](double x) { return std::abs(x) <= std::numeric_limits<float>::max(); };
  if (!std::ranges::all_of(term->scale, is_finite) || !std::ranges::all_of(term->bias, is_finite))
    return false;
  scale_ = std::move(term->scale);
  bias_ = std::move(term->bias);
  return true;
}

Tensor ChannelAffine::scale() const { return ToTensor(scale_, 1); }
Tensor ChannelAffine::bias() const { return ToTensor(bias_, 0); }

}  // namespace graphkit
