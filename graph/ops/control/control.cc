// Calls, branches and loops.
#include "graphkit/graph/ops/control/control.h"

#include <algorithm>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

Tensors InputsFrom(const ShapeContext& c, int first) {
  Tensors inputs;
  for (const Tensor* input : c.inputs().subspan(first)) inputs.push_back(*input);
  return inputs;
}

// As in Python: a scalar is true unless it is zero or an empty string, and any other tensor unless
// it is empty.
absl::StatusOr<bool> IsTrue(const Tensor& condition) {
  if (condition.rank() > 0) return condition.size() > 0;
  if (condition.dtype() == DType::kBool && condition.device() == nullptr)
    return condition.data<bool>()[0];
  if (condition.dtype() == DType::kString) return !condition.data<std::string>()[0].empty();
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor here, condition.To(nullptr));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor truth, Cast(here, DType::kBool));
  return truth.data<bool>()[0];
}

// A function may end in a branch that was not taken.
absl::StatusOr<Tensors> Run(const EvaluateContext& c, const FunctionName& function,
                            Tensors arguments) {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors results,
                            c.environment().RunFunction(function, std::move(arguments)));
  GRAPHKIT_REQUIRE(std::ranges::none_of(results, &Tensor::is_null), "a result of function ",
                   Quote(function.name), " is in a branch that was not taken");
  return results;
}

absl::StatusOr<Tensors> CallFunction(const EvaluateContext& c) {
  return Run(c, c.attr<FunctionName>("f"), InputsFrom(c, 0));
}

absl::StatusOr<Tensors> If(const EvaluateContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const bool condition, IsTrue(c.input(0)));
  return Run(c, c.attr<FunctionName>(condition ? "then_branch" : "else_branch"), InputsFrom(c, 1));
}

// An index that is out of range takes the last branch.
absl::StatusOr<Tensors> Case(const EvaluateContext& c) {
  const auto& branches = c.attr<std::vector<FunctionName>>("branches");
  GRAPHKIT_REQUIRE(!branches.empty(), "there are no branches");
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(0, 0, "the branch index").status());
  const int64_t index = c.input(0).data<int32_t>()[0];
  return Run(c, index >= 0 && index < std::ssize(branches) ? branches[index] : branches.back(),
             InputsFrom(c, 1));
}

absl::StatusOr<Tensors> While(const EvaluateContext& c) {
  const auto& condition = c.attr<FunctionName>("cond");
  const auto& body = c.attr<FunctionName>("body");
  Tensors state = InputsFrom(c, 0);
  Tensors verdict;  // It lasts so that its memory is reused.
  for (int64_t iteration = 0;; ++iteration) {
    verdict = state;
    GRAPHKIT_ASSIGN_OR_RETURN(verdict, Run(c, condition, std::exchange(verdict, {})));
    GRAPHKIT_REQUIRE(verdict.size() == 1, "the condition must have one result, not ",
                     verdict.size());
    GRAPHKIT_ASSIGN_OR_RETURN(const bool goes_on, IsTrue(verdict[0]));
    if (!goes_on) return state;
    GRAPHKIT_ASSIGN_OR_RETURN(state, Run(c, body, std::exchange(state, {})), "iteration ",
                              iteration);
    GRAPHKIT_REQUIRE(std::ssize(state) == c.num_inputs(), "the body must have ",
                     Plural(c.num_inputs(), "result"), ", not ", state.size());
  }
}

absl::StatusOr<Tensors> FrameLoop(const EvaluateContext& c) {
  const int64_t carried = c.attr<int64_t>("carried");
  Tensors state = InputsFrom(c, 0);
  for (int64_t iteration = 0;; ++iteration) {
    GRAPHKIT_ASSIGN_OR_RETURN(Tensors results,
                              c.environment().RunFunction({}, std::exchange(state, {})),
                              "iteration ", iteration);
    auto* next = results.end() - carried;
    const int64_t dead = std::ranges::count_if(next, results.end(), &Tensor::is_null);
    if (dead == carried) {
      results.erase(next, results.end());
      GRAPHKIT_REQUIRE(std::ranges::none_of(results, &Tensor::is_null),
                       "the loop ended without reaching an Exit");
      return results;
    }
    GRAPHKIT_REQUIRE(dead == 0, "only some of the loop's values reach the next iteration");
    state.assign(std::make_move_iterator(next), std::make_move_iterator(results.end()));
    for (const Tensor* invariant : c.inputs().subspan(carried)) state.push_back(*invariant);
  }
}

// A dead value, which is one in a branch that is not taken, is a null tensor.

absl::StatusOr<Shapes> SwitchShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 0, "the predicate").status());
  return Shapes(2, c.shape(0));
}

absl::StatusOr<Tensors> Switch(const EvaluateContext& c) {
  Tensors outputs(2);
  outputs[c.input(1).data<bool>()[0] ? 1 : 0] = c.input(0);
  return outputs;
}

absl::StatusOr<Shapes> MergeShape(const ShapeContext& c) {
  std::optional<Shape> shape;
  for (const Tensor* input : c.inputs()) {
    if (!input->is_null()) shape = shape ? CommonShape(*shape, input->shape()) : input->shape();
  }
  return Shapes{shape.value_or(Shape::UnknownRank()), Shape{}};
}

absl::StatusOr<Tensors> Merge(const EvaluateContext& c) {
  for (int32_t i = 0; i < c.num_inputs(); ++i) {
    if (!c.input(i).is_null()) return Tensors{c.input(i), Tensor::Scalar(i)};
  }
  return Tensors(2);
}

Op Control(absl::string_view name, decltype(Op::evaluate) evaluate,
           decltype(Op::shape) shape = nullptr, uint32_t host_inputs = 0) {
  return {.name = name,
          .shape = shape,
          .evaluate = evaluate,
          .effect = Effect::kOther,
          .gpu = {.passes_on = true, .host_inputs = host_inputs},
          .traits = {.heeds_xla = true}};
}

absl::Status ToBoolCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(c.output().mutable_data<bool>()[0], IsTrue(c.input(0)));
  return absl::OkStatus();
}

}  // namespace

const Op& FrameLoopOp() {
  static const Op op = Control("Loop", FrameLoop);
  return op;
}

std::vector<Op> ControlOps() {
  using enum OpKind;
  return {
      With(Control("Case", Case, nullptr, 0b1), kBranch),
      With(Control("StatelessCase", Case, nullptr, 0b1), kBranch),
      With(Control("If", If), kBranch),
      With(Control("StatelessIf", If), kBranch),
      With(Control("While", While), kLoop),
      With(Control("StatelessWhile", While), kLoop),
      With(Control("PartitionedCall", CallFunction), kCall),
      With(Control("StatefulPartitionedCall", CallFunction), kCall),
      // Each run is a batch of its own.
      Control("BatchFunction", CallFunction),
      {.name = "ToBool", .shape = ScalarShape, .cpu = ToBoolCpu},

      // passes/loops.h and passes/guards.h give these their meaning in a graph.
      With(Control("Switch", Switch, SwitchShape, 0b10), kSwitch),
      With(Control("RefSwitch", Switch, SwitchShape, 0b10), kSwitch),
      With(Control("Merge", Merge, MergeShape), kMerge),
      With(ViewOp("Enter"), kEnter),
      With(ViewOp("RefEnter"), kEnter),
      With(ViewOp("Exit"), kExit),
      With(ViewOp("NextIteration"), kNextIteration),
      ViewOp("LoopCond"),
  };
}

}  // namespace graphkit
