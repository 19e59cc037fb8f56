#include "graphkit/graph/builder/draft/trace.h"

#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/formats/tensorflow/crc32c.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit::internal {

absl::StatusOr<Trace> Trace::Record(const std::vector<Known>& arguments,
                                    const std::vector<Expr>& captures,
                                    absl::FunctionRef<Exprs(const Exprs&)> body,
                                    Location location) {
  const Context& outer = Context::Current();
  Trace trace;
  trace.draft_ = Draft::Make(outer.graph_options(), /*is_function=*/true);
  Draft& draft = *trace.draft_;
  Exprs parameters;
  for (const Known& argument : arguments)
    parameters.push_back(draft.ExprAt({.node = draft.AddArgument("arg", argument)}));
  trace.Capture(captures);
  {
    const Scope inside(
        {.draft = trace.draft_,
         .outside_functions = outer.outside_functions ? outer.outside_functions : &outer});
    for (const Expr& result : body(parameters)) {
      draft.first_error.Update(result.status());
      // An op that only has an effect is no result.
      if (result.dtype() == DType::kInvalid) continue;
      const absl::StatusOr<Endpoint> value = draft.Adopt(result);
      value.ok() ? trace.Return(*value) : void(Fail(value.status(), location));
    }
  }
  if (draft.first_error.ok()) return trace;
  (outer.draft != nullptr ? outer.draft->first_error : outer.eager->first_error)
      .Update(draft.first_error);
  return draft.first_error;
}

Trace Trace::SoFar(const Draft& unfinished, const std::vector<Endpoint>& results) {
  Trace trace;
  trace.draft_ = std::make_shared<Draft>(unfinished);
  for (const Endpoint result : results) trace.Return(result);
  return trace;
}

void Trace::Return(Endpoint value) {
  const Spec spec = draft_->Find(value)->spec();
  results_.push_back({.node = draft_->Add(draft_->UniqueName("Identity"), "Identity", {value},
                                          {{"T", spec.dtype}}, {KnownSpec(spec)})});
}

std::vector<Spec> Trace::result_specs() const {
  std::vector<Spec> specs;
  specs.reserve(results_.size());
  for (const Endpoint result : results_) specs.push_back(draft_->Find(result)->spec());
  return specs;
}

void Trace::Capture(const std::vector<Expr>& captures) {
  for (const Expr& capture : captures) GRAPHKIT_CHECK(draft_->Adopt(capture).ok());
}

void Trace::ReturnCaptures() {
  for (const NodeId argument : draft_->capture_arguments) results_.push_back({.node = argument});
}

absl::StatusOr<FunctionName> Trace::Define(absl::string_view name, Definitions& definitions) const {
  Graph body = draft_->graph();
  for (size_t i = 0; i < results_.size(); ++i) {
    const NodeId id = AddNode(body, Cat("output_", i), "_Retval", {results_[i]},
                              {{"T", draft_->Find(results_[i])->spec().dtype}});
    body.node(id).role = Node::Role::kResult;
  }
  if (is_stateful())
    body.Add({.name = "effects",
              .op = "_ControlRetval",
              .controls = {draft_->last_effect},
              .role = Node::Role::kControlResult});

  GRAPHKIT_ASSIGN_OR_RETURN(const std::string content, EncodeFunction(name, body, FindSignature));
  FunctionName function = {.name = Cat(name, "_", Crc32c().Add(content).Masked())};
  Definitions own = draft_->definitions;
  GRAPHKIT_ASSIGN_OR_RETURN(own.functions[function.name],
                            EncodeFunction(function.name, body, FindSignature));
  GRAPHKIT_RETURN_IF_ERROR(definitions.Merge(own));
  return function;
}

absl::StatusOr<Exprs> ToExprs(const Inputs& inputs) {
  Exprs exprs;
  for (const Input& input : inputs) {
    GRAPHKIT_ASSIGN_OR_RETURN(Expr expr, input.As(DType::kInvalid));
    GRAPHKIT_REQUIRE(expr.dtype() != DType::kInvalid, "argument ", exprs.size(), " has no value");
    exprs.push_back(std::move(expr));
  }
  return exprs;
}

Known AsArgument(const Expr& expr) {
  if (!IsHandle(expr.dtype())) return KnownSpec(expr.spec());
  return expr.is_node() ? *expr.draft()->Find(expr.endpoint()) : Known{expr.tensor()};
}

absl::StatusOr<std::vector<Endpoint>> AdoptAll(const Exprs& arguments,
                                               const std::vector<Expr>& captures) {
  const Context& context = Context::Current();
  std::vector<Endpoint> tensors;
  for (const Exprs& some : {arguments, Exprs(captures)}) {
    for (const Expr& expr : some) {
      GRAPHKIT_ASSIGN_OR_RETURN(tensors.emplace_back(),
                                context.draft->Adopt(expr, context.scope + "Const"));
    }
  }
  return tensors;
}

std::vector<DType> DTypesAt(const std::vector<Endpoint>& tensors) {
  std::vector<DType> dtypes;
  dtypes.reserve(tensors.size());
  for (const Endpoint tensor : tensors)
    dtypes.push_back(Context::Current().draft->Find(tensor)->spec().dtype);
  return dtypes;
}

std::vector<DType> DTypesOf(const std::vector<Spec>& specs) {
  std::vector<DType> dtypes(specs.size());
  std::ranges::transform(specs, dtypes.begin(), &Spec::dtype);
  return dtypes;
}

Knowns KnownSpecs(const std::vector<Spec>& specs) {
  Knowns knowns(specs.size());
  std::ranges::transform(specs, knowns.begin(), KnownSpec);
  return knowns;
}

}  // namespace graphkit::internal
