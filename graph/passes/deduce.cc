#include "graphkit/graph/passes/deduce.h"

#include <algorithm>

#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

bool HasKnownShape(const Tensor* tensor) { return tensor->shape().IsKnown(); }

// A plan holds its constants for good.
bool GrowsLittle(TensorRefs inputs, const Tensors& outputs) {
  constexpr int64_t kMaxGrowth = int64_t{16} << 20;
  int64_t growth = 0;
  for (const Tensor& output : outputs) growth = AddSizes(growth, output.byte_size());
  for (const Tensor* input : inputs) growth -= input->has_data() ? input->byte_size() : 0;
  return growth <= kMaxGrowth;
}

bool ShouldFold(const Op& op, TensorRefs inputs, const Deduced& deduced, Folding folding) {
  const bool has_values = std::ranges::all_of(inputs, &Tensor::has_data);
  // These cost nothing, whatever the size.
  if (folding == Folding::kSmall &&
      (op.effect == Effect::kNamesResource || internal::ForwardsInputs(op)))
    return has_values;
  if (folding == Folding::kNothing || !deduced.is_static || op.effect != Effect::kNone ||
      (!has_values && !op.ignores_values))
    return false;
  return folding == Folding::kSmall ? std::ranges::all_of(deduced.outputs, IsSmall, &Tensor::spec)
                                    : GrowsLittle(inputs, deduced.outputs);
}

// An op of another format has no shape rule but those of its steps.
// NOLINTBEGIN(misc-no-recursion): no step is such an op itself.
absl::StatusOr<Deduced> DeduceByExpanding(const Call& call, TensorRefs inputs, Folding folding) {
  const absl::StatusOr<Expansion> steps = Expansion::Of(call.op->traits.expand, call.attrs, inputs);
  if (absl::IsUnavailable(steps.status())) return Deduced{.outputs = call.UnknownOutputs()};
  GRAPHKIT_RETURN_IF_ERROR(steps.status());
  const auto deduce = [&](const Call& step, TensorRefs operands) -> absl::StatusOr<Tensors> {
    GRAPHKIT_ASSIGN_OR_RETURN(Deduced deduced, Deduce(step, operands, folding));
    return std::move(deduced.outputs);
  };
  Deduced deduced;
  GRAPHKIT_ASSIGN_OR_RETURN(deduced.outputs, steps->Walk(inputs, deduce));
  deduced.is_folded =
      folding == Folding::kSmall && std::ranges::all_of(deduced.outputs, &Tensor::has_data);
  for (Tensor& output : deduced.outputs) {
    if (!deduced.is_folded) output = Tensor::Abstract(output.spec());
  }
  return deduced;
}

}  // namespace

absl::StatusOr<Deduced> Deduce(const Call& call, TensorRefs inputs, Folding folding,
                               TensorRefs partial_values) {
  // A plan that folds all it can puts the steps in the op's place, and deduces those.
  if (call.op != nullptr && call.op->traits.types != nullptr && folding != Folding::kAll)
    return DeduceByExpanding(call, inputs, folding);
  const ShapeContext c(call.attrs, inputs, partial_values);
  Deduced deduced;
  GRAPHKIT_ASSIGN_OR_RETURN(deduced.outputs, call.Infer(c));
  if (call.op == nullptr) return deduced;
  deduced.is_static = call.op->evaluate == nullptr && !c.missed_a_value() &&
                      std::ranges::all_of(inputs, HasKnownShape) &&
                      std::ranges::all_of(RefsTo(deduced.outputs), HasKnownShape);
  if (!ShouldFold(*call.op, inputs, deduced, folding)) return deduced;
  absl::StatusOr<Tensors> values = EvaluateAlone(call, inputs);
  if (!values.ok() && folding == Folding::kSmall) return deduced;
  GRAPHKIT_ASSIGN_OR_RETURN(deduced.outputs, std::move(values));
  deduced.is_folded = true;
  return deduced;
}
// NOLINTEND(misc-no-recursion)

bool IsSmall(const Spec& spec) {
  return spec.shape.Validate().ok() && spec.shape.num_elements() <= int64_t{2} * Shape::kMaxRank;
}

absl::StatusOr<Tensors> EvaluateAlone(const Call& call, TensorRefs inputs) {
  Scratch scratch;
  Resources resources;
  StandaloneEnvironment environment(resources);
  return call.Evaluate(inputs, {scratch, environment});
}

}  // namespace graphkit
