// Ops that are defined by other ops:
//
//   absl::Status ExpandHypot(Expansion& e) {
//     const Term x = e.Add("Square", {e.input(0)});
//     const Term y = e.Add("Square", {e.input(1)});
//     return e.Return({e.Add("Sqrt", {e.Add("AddV2", {x, y})})});
//   }
//   Composite<ExpandHypot>("Hypot")
//
// An optimised plan has the steps in place of the op, so that they are folded, fused and placed
// like any others. Elsewhere they run one by one.
#pragma once

#include <vector>

#include "graphkit/graph/ops/core/call.h"

namespace graphkit {

// An input of the op, or an output of one of its steps.
struct Term {
  static constexpr int kInput = -1;

  Term Output(int other) const { return {.step = step, .port = other}; }

  int step = kInput;
  int port = 0;
};

// Marks a Transpose that only brings an image back to the layout of its file. A pass may put it
// off.
inline constexpr absl::string_view kRestoresLayout = "_restores_layout";

// The steps that stand for one call. They depend on its attrs and dtypes; and, only if the op has
// a TypeRule, on shapes and values.
class Expansion {
 public:
  struct Step {
    Call call;
    std::vector<Term> inputs;
  };

  // `attrs` must outlive the result, and so must `inputs` for operand().
  static absl::StatusOr<Expansion> Of(internal::Expander expand, const Attrs& attrs,
                                      TensorRefs inputs);

  // For the expander. The first step that cannot be bound is reported by Return().

  const Attrs& attrs() const { return *attrs_; }
  int num_inputs() const { return static_cast<int>(input_dtypes_.size()); }
  Term input(int i) const {
    GRAPHKIT_CHECK(i < num_inputs());
    return {.port = i};
  }
  std::vector<Term> inputs() const;
  const Tensor& operand(int i) const { return *operands_[i]; }
  DType dtype(Term term) const;
  // Gives the first output. Attrs that `op` does not declare are dropped, and type attrs that
  // follow from the inputs may be left out.
  Term Add(absl::string_view op, std::vector<Term> inputs, const Attrs& attrs = {});
  Term Add(Call call, std::vector<Term> inputs);
  Term Constant(const Tensor& value);
  Term Int(int32_t value) { return Constant(Tensor::Scalar(value)); }
  // A scalar with the dtype of `like`.
  Term Number(double value, Term like) {
    return Cast(Constant(Tensor::Scalar(value)), dtype(like));
  }
  Term Cast(Term x, DType dtype);
  absl::Status Return(std::vector<Term> results);

  // For those who run it.

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Term>& results() const { return results_; }
  absl::StatusOr<Shapes> Infer(const ShapeContext& c) const;
  absl::StatusOr<Tensors> Evaluate(TensorRefs inputs, const Workspace& workspace) const;
  using RunStep = absl::FunctionRef<absl::StatusOr<Tensors>(const Call&, TensorRefs)>;
  absl::StatusOr<Tensors> Walk(TensorRefs inputs, RunStep run) const;

 private:
  const Attrs* attrs_ = nullptr;
  absl::InlinedVector<const Tensor*, 4> operands_;
  DTypes input_dtypes_;
  std::vector<Step> steps_;
  std::vector<Term> results_;
  absl::Status status_;
};

// `rule` may check more than the steps do by themselves.
template <internal::Expander kExpand>
Op Composite(absl::string_view name, decltype(Op::shape) rule = nullptr) {
  const auto infer = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Expansion steps, Expansion::Of(kExpand, c.attrs(), c.inputs()));
    return steps.Infer(c);
  };
  const auto evaluate = [](const EvaluateContext& c) -> absl::StatusOr<Tensors> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Expansion steps, Expansion::Of(kExpand, c.attrs(), c.inputs()));
    return steps.Evaluate(c.inputs(), {c.scratch(), c.environment()});
  };
  return {.name = name,
          .shape = rule != nullptr ? rule : +infer,
          .evaluate = evaluate,
          .traits = {.expand = kExpand}};
}

}  // namespace graphkit
