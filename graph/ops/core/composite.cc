#include "graphkit/graph/ops/core/composite.h"

#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {

absl::StatusOr<Expansion> Expansion::Of(internal::Expander expand, const Attrs& attrs,
                                        TensorRefs inputs) {
  Expansion expansion;
  expansion.attrs_ = &attrs;
  expansion.operands_.assign(inputs.begin(), inputs.end());
  for (const Tensor* input : inputs) expansion.input_dtypes_.push_back(input->dtype());
  GRAPHKIT_RETURN_IF_ERROR(expand(expansion));
  return expansion;
}

std::vector<Term> Expansion::inputs() const {
  std::vector<Term> terms(input_dtypes_.size());
  for (int i = 0; i < num_inputs(); ++i) terms[i] = input(i);
  return terms;
}

DType Expansion::dtype(Term term) const {
  if (!status_.ok()) return DType::kInvalid;
  return (term.step == Term::kInput ? input_dtypes_
                                    : steps_[term.step].call.output_dtypes)[term.port];
}

Term Expansion::Add(absl::string_view op, std::vector<Term> inputs, const Attrs& attrs) {
  DTypes dtypes;
  for (const Term input : inputs) dtypes.push_back(dtype(input));
  absl::StatusOr<Call> call = Bind(*FindSignature(op), attrs, dtypes);
  if (call.ok()) status_.Update(CheckRunnable(*call, dtypes));
  // The op's own signature allows these dtypes, so it is graphkit that lacks something.
  if (!call.ok()) status_.Update(Unimplemented("as ", op, ": ", call.status().message()));
  return status_.ok() ? Add(*std::move(call), std::move(inputs)) : Term();
}

Term Expansion::Add(Call call, std::vector<Term> inputs) {
  steps_.push_back({.call = std::move(call), .inputs = std::move(inputs)});
  return {.step = static_cast<int>(steps_.size()) - 1};
}

Term Expansion::Constant(const Tensor& value) {
  return Add("Const", {}, {{"dtype", value.dtype()}, {"value", value}});
}

Term Expansion::Cast(Term x, DType dtype) {
  return this->dtype(x) == dtype ? x : Add("Cast", {x}, {{"DstT", dtype}});
}

absl::Status Expansion::Return(std::vector<Term> results) {
  results_ = std::move(results);
  return status_;
}

absl::StatusOr<Tensors> Expansion::Walk(TensorRefs inputs, RunStep run) const {
  std::vector<Tensors> outputs;
  outputs.reserve(steps_.size());
  const auto find = [&](Term term) {
    return term.step == Term::kInput ? inputs[term.port] : &outputs[term.step][term.port];
  };
  std::vector<int> uses(steps_.size(), 0);
  const auto count = [&](const std::vector<Term>& terms, int change) {
    for (const Term term : terms) {
      if (term.step == Term::kInput) continue;
      uses[term.step] += change;
      if (uses[term.step] == 0) outputs[term.step].clear();
    }
  };
  count(results_, 1);
  for (const Step& step : steps_) count(step.inputs, 1);
  for (const auto& [call, terms] : steps_) {
    absl::InlinedVector<const Tensor*, 4> operands;
    for (const Term term : terms) operands.push_back(find(term));
    const bool is_constant = call.op->traits.kind == OpKind::kConstant;
    GRAPHKIT_ASSIGN_OR_RETURN(
        Tensors results,
        is_constant ? Tensors{call.attrs.Get<Tensor>("value")} : run(call, operands), "as ",
        call.name);
    outputs.push_back(std::move(results));
    count(terms, -1);
  }
  Tensors results;
  for (const Term term : results_) results.push_back(*find(term));
  return results;
}

absl::StatusOr<Shapes> Expansion::Infer(const ShapeContext& c) const {
  const auto infer = [](const Call& call, TensorRefs operands) {
    return call.Infer({call.attrs, operands});
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensors results, Walk(c.inputs(), infer));
  Shapes shapes;
  for (const Tensor& result : results) shapes.push_back(result.shape());
  return shapes;
}

absl::StatusOr<Tensors> Expansion::Evaluate(TensorRefs inputs, const Workspace& workspace) const {
  return Walk(inputs, [&](const Call& call, TensorRefs operands) {
    return call.Evaluate(operands, workspace);
  });
}

}  // namespace graphkit
