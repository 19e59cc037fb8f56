#include "graphkit/graph/builder/call_op.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graphkit/graph/builder/draft/context.h"
#include "graphkit/graph/exec/subroutine.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/ops/control/host.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/nn/data_format.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/kernels/base/suggest.h"
#include "graphkit/kernels/layout/memory_format.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

using internal::Context;
using internal::Draft;
using internal::Fail;
using ArgDef = proto::OpDef::ArgDef;
using AttrDef = proto::OpDef::AttrDef;

const AttrDef* FindAttrDef(const proto::OpDef& signature, absl::string_view name) {
  const auto found = std::ranges::find(signature.attr(), name, &AttrDef::name);
  return found == signature.attr().end() ? nullptr : &*found;
}

// C++ has no way to write some kinds of attr apart from others.
absl::StatusOr<Attrs> Conform(const proto::OpDef& signature, const Attrs& given) {
  Attrs attrs;
  for (auto [name, value] : given.entries()) {
    const AttrDef* def = FindAttrDef(signature, name);
    if (def == nullptr) {
      if (absl::StartsWith(name, "_")) continue;
      std::vector<absl::string_view> names;
      for (const AttrDef& known : signature.attr()) names.emplace_back(known.name());
      return Invalid("there is no attr ", Quote(name), DidYouMean(name, names));
    }
    if (const auto* number = std::get_if<int64_t>(&value);
        number != nullptr && def->type() == "float") {
      value = static_cast<float>(*number);
    } else if (const auto* list = std::get_if<Dims>(&value);
               list != nullptr && def->type() == "shape") {
      value = Shape(*list);
    } else if (list != nullptr && def->type() == "list(float)") {
      value = std::vector<float>(list->begin(), list->end());
    }
    if (auto* tensor = std::get_if<Tensor>(&value)) {
      GRAPHKIT_REQUIRE(tensor->has_data() && !IsHandle(tensor->dtype()), "attr ", Quote(name),
                       " has no elements");
      GRAPHKIT_ASSIGN_OR_RETURN(*tensor, tensor->To(nullptr));
    }
    value.Settle(def->type());
    attrs.Add(name, std::move(value));
  }
  return attrs;
}

// The dtype for literals that have only each other to go by.
DType ChooseDType(const AttrDef& def, absl::Span<const Input* const> literals) {
  DType dtype = DType::kInvalid;
  for (const Input* literal : literals) {
    const DType own = literal->As(DType::kInvalid).value_or(Expr()).dtype();
    if (dtype == DType::kInvalid || dtype == DType::kInt32 || IsFloat(own)) dtype = own;
  }
  const auto& allowed = def.allowed_values().list().type();
  if (allowed.empty() || std::ranges::count(allowed, static_cast<int>(dtype)) > 0) return dtype;
  return std::ranges::count(allowed, proto::DT_FLOAT) > 0 ? DType::kFloat32
                                                          : static_cast<DType>(allowed[0]);
}

DType WantedDType(const proto::OpDef& signature, const Attrs& attrs, const Inputs& inputs,
                  absl::Span<const int> arguments, size_t position) {
  const ArgDef& arg = signature.input_arg(arguments[position]);
  if (arg.type_attr().empty()) return static_cast<DType>(arg.type());
  if (const auto* stated = attrs.Find<DType>(arg.type_attr())) return *stated;
  std::vector<const Input*> literals;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (signature.input_arg(arguments[i]).type_attr() != arg.type_attr()) continue;
    if (!inputs[i].is_literal()) return Dereferenced(inputs[i].expr().dtype());
    literals.push_back(&inputs[i]);
  }
  return ChooseDType(*FindAttrDef(signature, arg.type_attr()), literals);
}

absl::StatusOr<Tensors> Evaluate(const Call& call, TensorRefs inputs, const Context& context) {
  StandaloneEnvironment environment(context.eager->resources);
  const SessionOptions& options = context.eager->options.session;
  if (absl::string_view(options.device) == "cpu")
    return call.Evaluate(inputs, {context.eager->scratch, environment});
  GRAPHKIT_ASSIGN_OR_RETURN(const std::unique_ptr<Placer> placer, PlacerFor(options));
  absl::StatusOr<Tensors> results =
      call.Evaluate(inputs, {context.eager->scratch, environment, nullptr, placer.get()});
  GRAPHKIT_RETURN_IF_ERROR(placer->device()->Synchronize());
  return results;
}

// An NCHW image that is stored channels-last is an NHWC one. It is computed as that, without a
// copy, and the result is stored likewise.
absl::StatusOr<Tensors> EvaluateInMemoryFormat(Call call,
                                               absl::InlinedVector<const Tensor*, 4> inputs) {
  const Tensor image = WithChannelsLast(*inputs[0]);
  inputs[0] = &image;
  Attrs attrs;
  for (const auto& [name, value] : call.attrs.entries())
    attrs.Add(name,
              AttrInLayout(name, value, image.rank(), /*to_channels_first=*/false).value_or(value));
  call.attrs = std::move(attrs);
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors results, Evaluate(call, inputs, Context::Current()));
  results[0] = WithChannelsFirst(results[0]);
  return results;
}

absl::StatusOr<Exprs> RunEagerly(const Call& call, const Exprs& operands,
                                 absl::Span<const DType> dtypes) {
  GRAPHKIT_RETURN_IF_ERROR(CheckRunnable(call, dtypes));
  absl::InlinedVector<const Tensor*, 4> values;
  for (const Expr& operand : operands) {
    GRAPHKIT_REQUIRE(!operand.is_node(), Quote(operand.name()),
                     " is part of a graph, but no GraphScope for it is open");
    GRAPHKIT_REQUIRE(operand.tensor().has_data(), "an operand has no value");
    GRAPHKIT_REQUIRE(!IsReference(operand.dtype()) || (call.takes_reference && values.empty()),
                     "only a graph reads a reference");
    values.push_back(&operand.tensor());
  }
  const bool is_channels_last =
      IsChannelsFirst(call.attrs) && call.op->traits.layout == LayoutRule::kImage &&
      MemoryFormatOf(*values[0]).value_or(MemoryFormat::kContiguous) != MemoryFormat::kContiguous;
  // The rule sees the call as it was written first, so that its errors do too.
  if (is_channels_last) GRAPHKIT_RETURN_IF_ERROR(call.Infer({call.attrs, values}).status());
  GRAPHKIT_ASSIGN_OR_RETURN(Tensors results, is_channels_last
                                                 ? EvaluateInMemoryFormat(call, values)
                                                 : Evaluate(call, values, Context::Current()));
  Exprs outputs;
  for (Tensor& result : results) outputs.push_back(Expr(std::move(result)));
  return results.empty() ? Exprs(Expr()) : outputs;
}

// Constants are named after the node and the argument, as in "AddV2/y".
absl::StatusOr<Exprs> AddToGraph(const proto::OpDef& signature, const Call& call,
                                 const Exprs& operands, absl::Span<const int> arguments,
                                 const Attrs& given) {
  const Context& context = Context::Current();
  Draft& draft = *context.draft;
  const std::string name = draft.UniqueName(context.scope + signature.name());
  std::vector<Endpoint> inputs;
  for (const Expr& operand : operands) {
    const std::string& argument = signature.input_arg(arguments[inputs.size()]).name();
    GRAPHKIT_ASSIGN_OR_RETURN(inputs.emplace_back(),
                              draft.Adopt(operand, Cat(name, "/", argument)));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Knowns outputs, draft.Infer(call, inputs));
  const bool has_effect =
      signature.is_stateful() && (call.op == nullptr || call.op->effect != Effect::kNamesResource);
  GRAPHKIT_ASSIGN_OR_RETURN(const NodeId id,
                            internal::AddInContext(name, signature.name(), inputs, call.attrs,
                                                   std::move(outputs), has_effect));
  for (const auto& [key, value] : given.entries()) {
    if (absl::StartsWith(key, "_")) SetAttr(draft.graph(), id, key, value);
  }
  return internal::OutputsOf(id);
}

absl::StatusOr<Exprs> Dispatch(absl::string_view op, const Inputs& inputs, const Attrs& given) {
  const proto::OpDef* signature = FindSignature(op);
  if (signature == nullptr) {
    std::vector<absl::string_view> names;
    for (const Op& known : BuiltinOps()) names.push_back(known.name);
    return NotFound("there is no such op", DidYouMean(op, names));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Attrs attrs, Conform(*signature, given));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<int> arguments,
                            AssignArguments(*signature, attrs, std::ssize(inputs)));
  Exprs operands;
  DTypes dtypes;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DType wanted = inputs[i].is_literal()
                             ? WantedDType(*signature, attrs, inputs, arguments, i)
                             : DType::kInvalid;
    GRAPHKIT_ASSIGN_OR_RETURN(Expr operand, inputs[i].As(wanted));
    GRAPHKIT_REQUIRE(operand.dtype() != DType::kInvalid, "input ", i,
                     " has no value, or one of an unknown dtype");
    dtypes.push_back(operand.dtype());
    operands.push_back(std::move(operand));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Call call, Bind(*signature, attrs, dtypes));
  return IsEager() ? RunEagerly(call, operands, dtypes)
                   : AddToGraph(*signature, call, operands, arguments, given);
}

// "MatMul(float32[2,3], float32[3,?])"
std::string Describe(absl::string_view op, const Inputs& inputs) {
  const auto append = [](std::string* out, const Input& input) {
    *out +=
        input.is_literal() ? Cat("literal", input.expr().shape()) : ToString(input.expr().spec());
  };
  return Cat(Printable(op), "(", absl::StrJoin(inputs, ", ", append), ")");
}

// Checking an op against its signature takes longer than a small op does, so the commonest eager
// calls, of one or two tensors and no attrs, remember the outcome. Null if this is not one, or if
// it is wrong.
const Call* RememberedCall(absl::string_view op, absl::Span<const Input* const> inputs) {
  std::array<DType, 2> dtypes{};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& value = inputs[i]->expr().tensor();
    if (inputs[i]->is_literal() || !value.has_data() || IsHandle(value.dtype())) return nullptr;
    dtypes[i] = value.dtype();
  }
  thread_local absl::flat_hash_map<std::tuple<absl::string_view, DType, DType>,
                                   std::unique_ptr<Call>>
      calls;
  if (const auto found = calls.find(std::tuple(op, dtypes[0], dtypes[1])); found != calls.end())
    return found->second.get();
  const auto given = absl::MakeConstSpan(dtypes).first(inputs.size());
  absl::StatusOr<Call> call = Bind(*FindSignature(op), {}, given);
  if (!call.ok() || !CheckRunnable(*call, given).ok() || call->output_dtypes.size() != 1)
    return nullptr;
  return (calls[std::tuple(call->op->name, dtypes[0], dtypes[1])] = std::make_unique<Call>(*call))
      .get();
}

template <typename... Operands>
Expr ApplyQuickly(absl::string_view op, const Operands&... inputs) {
  const Context& context = Context::Current();
  if (const Call* call = context.draft == nullptr ? RememberedCall(op, {&inputs...}) : nullptr) {
    absl::StatusOr<Tensors> results = Evaluate(*call, {&inputs.expr().tensor()...}, context);
    if (results.ok()) return Expr(std::move(results->front()));
  }
  return internal::ApplyTo(op, {inputs...});
}

}  // namespace

Exprs CallMultiOp(absl::string_view op, const Inputs& inputs, const Attrs& attrs,
                  Location location) {
  for (const Input& input : inputs) {
    if (!input.expr().ok()) return input.expr();
  }
  absl::StatusOr<Exprs> outputs = Dispatch(op, inputs, attrs);
  return outputs.ok() ? *std::move(outputs)
                      : Fail(WithContext(outputs.status(), Describe(op, inputs)), location);
}

Expr CallOp(absl::string_view op, const Inputs& inputs, const Attrs& attrs, Location location) {
  return CallMultiOp(op, inputs, attrs, location)[0];
}

Expr internal::Apply(absl::string_view op, const Input& x) { return ApplyQuickly(op, x); }
Expr internal::Apply(absl::string_view op, const Input& a, const Input& b) {
  return ApplyQuickly(op, a, b);
}

Expr Constant(const Input& value, DType dtype) {
  if (!value.expr().ok()) return value.expr();
  const absl::StatusOr<Expr> typed = value.As(dtype);
  if (!typed.ok()) return Fail(typed.status(), value.location());
  if (dtype != DType::kInvalid && typed->dtype() != dtype)
    return Fail(Invalid("the constant is ", typed->dtype(), ", not ", dtype), value.location());
  if (typed->is_node() || IsEager()) return *typed;
  return CallOp("Const", {}, {{"dtype", typed->dtype()}, {"value", typed->tensor()}},
                value.location());
}

Expr Placeholder(absl::string_view name, DType dtype, const Shape& shape, Location location) {
  if (IsEager() || Context::Current().draft->is_function)
    return Fail(Invalid("only a graph can have the placeholder ", Quote(name)), location);
  return CallOp("Placeholder", {}, {{"dtype", dtype}, {"shape", shape}}, location)
      .Named(name, location);
}

Expr Group(const Exprs& first, Location location) {
  if (const absl::Status status = first.status(); !status.ok()) return Expr(status);
  const ControlScope after(first);
  return CallOp("NoOp", {}, {}, location);
}

Exprs HostCall(HostCallable callable, const Inputs& inputs, const std::vector<Spec>& outputs,
               Location location) {
  const std::shared_ptr<const std::string> token = MakeHostToken(std::move(callable));
  if (!IsEager()) Context::Current().draft->definitions.host_calls.push_back(token);
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const Spec& spec : outputs) {
    dtypes.push_back(spec.dtype);
    shapes.push_back(spec.shape);
  }
  return CallMultiOp(kHostCallOp, inputs,
                     {{"token", *token}, {"Tout", dtypes}, {"output_shapes", shapes}}, location);
}

}  // namespace graphkit
