#include "graphkit/graph/builder/variable.h"

#include "graphkit/graph/builder/call_op.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/model/edit.h"

namespace graphkit {

using internal::Context;

Variable::Variable(const Input& initial_value, const VariableOptions& options)
    : handle_(initial_value.expr()) {
  if (!handle_.ok()) return;
  if (const absl::Status status = Create(initial_value, options); !status.ok())
    handle_ = internal::Fail(WithContext(status, "variable ", Quote(options.name)),
                             initial_value.location());
}

absl::Status Variable::Create(const Input& initial_value, const VariableOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(Expr initial, initial_value.As(DType::kInvalid));
  GRAPHKIT_RETURN_IF_ERROR(internal::CheckNodeName(options.name));
  Context context = Context::Current();
  if (context.outside_functions != nullptr) {
    if (initial.is_node() && initial.draft()->is_function) {
      GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, initial.draft()->ConstantValue(initial.endpoint()));
      initial = Expr(std::move(value));
    }
    context = *context.outside_functions;
  }
  context.controls.clear();
  const internal::Scope outside(context);

  const Location at = initial_value.location();
  spec_ = {initial.dtype(), options.shape.value_or(initial.shape())};
  handle_ = CallOp("VarHandleOp", {}, {{"dtype", spec_.dtype}, {"shape", spec_.shape}}, at)
                .Named(options.name);
  if (!handle_.is_node()) {
    if (const Expr assigned = Assign(Input(initial, at)); !assigned.ok()) handle_ = assigned;
    return absl::OkStatus();
  }

  internal::Draft& draft = *context.draft;
  const NodeId id = handle_.endpoint().node;
  const std::string name(draft.graph().node(id).name);
  SetAttr(draft.graph(), id, "shared_name", name);
  const NameScope own(name + "/");
  const Expr initializer = Assign(Input(initial, at)).Named("Assign");
  if (!initializer.ok()) {
    handle_ = initializer;
    return absl::OkStatus();
  }
  const NodeId assign = initializer.endpoint().node;
  const NodeId read = Read(at).Named("Read").endpoint().node;
  draft.variables.push_back(
      {.handle = id, .initializer = assign, .read = read, .trainable = options.trainable});
  return absl::OkStatus();
}

Expr Variable::Read(Location location) const {
  return CallOp("ReadVariableOp", {handle_}, {{"dtype", spec_.dtype}}, location);
}

Expr Variable::Write(absl::string_view op, const Input& value) const {
  return CallOp(op, {handle_, value}, {{"dtype", spec_.dtype}}, value.location());
}

}  // namespace graphkit
