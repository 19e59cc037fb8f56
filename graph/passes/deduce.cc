#include "graphkit/graph/passes/deduce.h"

#include <algorithm>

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

}  // namespace

absl::StatusOr<Deduced> Deduce(const Call& call, TensorRefs inputs, Folding folding,
                               TensorRefs partial_values) {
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
