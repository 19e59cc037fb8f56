#include "graphkit/graph/builder/control_flow.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/builder/draft/control_flow_v1.h"
#include "graphkit/graph/builder/draft/trace.h"

namespace graphkit {
namespace {

using internal::Context;
using internal::Trace;

// An error from a body has its location, and is passed on as it is; so it comes back as a result,
// and only a new error as a status.
using Outcome = absl::StatusOr<Exprs>;

absl::Status CheckPredicate(const Spec& spec) {
  GRAPHKIT_REQUIRE(spec.dtype == DType::kBool && Compatible(spec.shape, {}),
                   "the condition must be a scalar bool, not ", spec);
  return absl::OkStatus();
}

absl::StatusOr<bool> IsTrue(const Expr& predicate) {
  GRAPHKIT_RETURN_IF_ERROR(CheckPredicate(predicate.spec()));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, predicate.value());
  return value.ToVector<bool>()[0];
}

std::vector<Spec> SpecsOf(const Exprs& exprs) {
  std::vector<Spec> specs(exprs.size());
  std::ranges::transform(exprs, specs.begin(), &Expr::spec);
  return specs;
}

// All that is known of values that are either `a` or `b`.
absl::StatusOr<std::vector<Spec>> CommonSpecs(std::vector<Spec> a, const std::vector<Spec>& b,
                                              absl::string_view what) {
  const auto list = [](const std::vector<Spec>& specs) {
    return Cat("(",
               absl::StrJoin(specs, ", ",
                             [](std::string* out, const Spec& spec) { *out += ToString(spec); }),
               ")");
  };
  GRAPHKIT_REQUIRE(internal::DTypesOf(a) == internal::DTypesOf(b), what, " differ: ", list(a),
                   " and ", list(b));
  for (size_t i = 0; i < a.size(); ++i) a[i].shape = CommonShape(a[i].shape, b[i].shape);
  return a;
}

Outcome AddFunctionalNode(absl::string_view name, absl::string_view op,
                          const std::vector<Endpoint>& inputs, Attrs attrs,
                          const std::vector<Spec>& outputs, bool is_stateful) {
  std::vector<Shape> shapes(outputs.size());
  std::ranges::transform(outputs, shapes.begin(), &Spec::shape);
  attrs.Add("output_shapes", shapes);
  const Context& context = Context::Current();
  GRAPHKIT_ASSIGN_OR_RETURN(
      const NodeId id,
      internal::AddInContext(context.draft->UniqueName(Cat(context.scope, name)), op, inputs, attrs,
                             internal::KnownSpecs(outputs), is_stateful));
  return internal::OutputsOf(id);
}

Outcome BuildCond(const Expr& predicate, const std::function<Exprs()>& if_true,
                  const std::function<Exprs()>& if_false, Location location) {
  GRAPHKIT_RETURN_IF_ERROR(CheckPredicate(predicate.spec()));
  absl::StatusOr<Trace> yes =
      Trace::Record({}, {}, [&](const Exprs&) { return if_true(); }, location);
  if (!yes.ok()) return Expr(yes.status());
  const absl::StatusOr<Trace> no =
      Trace::Record({}, yes->captures(), [&](const Exprs&) { return if_false(); }, location);
  if (!no.ok()) return Expr(no.status());
  yes->Capture(no->captures());
  GRAPHKIT_ASSIGN_OR_RETURN(const auto outputs,
                            CommonSpecs(yes->result_specs(), no->result_specs(), "the branches"));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Endpoint> inputs,
                            internal::AdoptAll(predicate, no->captures()));

  internal::Draft& draft = *Context::Current().draft;
  if (draft.options.control_flow == ControlFlow::kV1)
    return internal::LowerCond(inputs, *yes, *no, outputs);
  GRAPHKIT_ASSIGN_OR_RETURN(const FunctionName then_branch,
                            yes->Define("cond_true", draft.definitions));
  GRAPHKIT_ASSIGN_OR_RETURN(const FunctionName else_branch,
                            no->Define("cond_false", draft.definitions));
  const bool is_stateful = yes->is_stateful() || no->is_stateful();
  return AddFunctionalNode("cond", is_stateful ? "If" : "StatelessIf", inputs,
                           {{"Tcond", DType::kBool},
                            {"Tin", internal::DTypesAt({inputs.begin() + 1, inputs.end()})},
                            {"Tout", internal::DTypesOf(outputs)},
                            {"then_branch", then_branch},
                            {"else_branch", else_branch}},
                           outputs, is_stateful);
}

using Condition = std::function<Expr(const Exprs&)>;
using Body = std::function<Exprs(const Exprs&)>;
constexpr absl::string_view kLoopValues = "the values before and after the body";

Outcome RunWhile(const Condition& condition, const Body& body, Exprs state) {
  while (true) {
    Expr verdict = condition(state);
    if (!verdict.ok()) return verdict;
    GRAPHKIT_ASSIGN_OR_RETURN(const bool goes_on, IsTrue(verdict));
    if (!goes_on) return state;
    Exprs next = body(state);
    if (!next.status().ok()) return Expr(next.status());
    GRAPHKIT_RETURN_IF_ERROR(CommonSpecs(SpecsOf(state), SpecsOf(next), kLoopValues).status());
    state = std::move(next);
  }
}

Outcome BuildWhile(const Condition& condition, const Body& body, const Exprs& initial,
                   Location location) {
  std::vector<Spec> specs = SpecsOf(initial);
  std::vector<Known> known;
  absl::StatusOr<Trace> step;
  for (std::vector<Spec> assumed; assumed != specs;) {
    assumed = specs;
    known.assign(specs.size(), {});
    std::ranges::transform(specs, known.begin(), KnownSpec);
    step = Trace::Record(known, {}, body, location);
    if (!step.ok()) return Expr(step.status());
    GRAPHKIT_ASSIGN_OR_RETURN(specs, CommonSpecs(specs, step->result_specs(), kLoopValues));
  }
  const absl::StatusOr<Trace> test = Trace::Record(
      known, step->captures(), [&](const Exprs& state) { return Exprs(condition(state)); },
      location);
  if (!test.ok()) return Expr(test.status());
  GRAPHKIT_RETURN_IF_ERROR(
      CheckPredicate(test->results().empty() ? Spec{} : test->result_specs()[0]));
  step->Capture(test->captures());
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Endpoint> inputs,
                            internal::AdoptAll(initial, test->captures()));

  internal::Draft& draft = *Context::Current().draft;
  if (draft.options.control_flow == ControlFlow::kV1)
    return internal::LowerWhile(inputs, *test, *step, specs);
  step->ReturnCaptures();
  for (const Expr& capture : step->captures()) specs.push_back(capture.spec());
  GRAPHKIT_ASSIGN_OR_RETURN(const FunctionName cond_name,
                            test->Define("while_cond", draft.definitions));
  GRAPHKIT_ASSIGN_OR_RETURN(const FunctionName body_name,
                            step->Define("while_body", draft.definitions));
  const bool is_stateful = test->is_stateful() || step->is_stateful();
  GRAPHKIT_ASSIGN_OR_RETURN(
      const Exprs all,
      AddFunctionalNode(
          "while", is_stateful ? "While" : "StatelessWhile", inputs,
          {{"T", internal::DTypesOf(specs)}, {"cond", cond_name}, {"body", body_name}}, specs,
          is_stateful));
  return std::vector(all.begin(), all.begin() + initial.size());
}

}  // namespace

Exprs Cond(const Input& predicate, const std::function<Exprs()>& if_true,
           const std::function<Exprs()>& if_false) {
  if (!predicate.expr().ok()) return predicate.expr();
  const auto outcome = [&]() -> Outcome {
    if (!IsEager()) return BuildCond(predicate.expr(), if_true, if_false, predicate.location());
    GRAPHKIT_ASSIGN_OR_RETURN(const bool truth, IsTrue(predicate.expr()));
    return truth ? if_true() : if_false();
  }();
  return outcome.ok() ? *outcome
                      : internal::Fail(WithContext(outcome.status(), "Cond"), predicate.location());
}

Exprs While(const Condition& condition, const Body& body, const Inputs& initial,
            Location location) {
  for (const Input& input : initial) {
    if (!input.expr().ok()) return input.expr();
  }
  const auto outcome = [&]() -> Outcome {
    GRAPHKIT_REQUIRE(!initial.empty(), "a loop needs at least one value");
    GRAPHKIT_ASSIGN_OR_RETURN(const Exprs state, internal::ToExprs(initial));
    return IsEager() ? RunWhile(condition, body, state)
                     : BuildWhile(condition, body, state, location);
  }();
  return outcome.ok() ? *outcome : internal::Fail(WithContext(outcome.status(), "While"), location);
}

}  // namespace graphkit
