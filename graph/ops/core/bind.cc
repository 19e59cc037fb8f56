#include "graphkit/graph/ops/core/bind.h"

#include <algorithm>
#include <optional>

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/node_rules.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

using ArgDef = proto::OpDef::ArgDef;
using AttrDef = proto::OpDef::AttrDef;

constexpr int64_t kMaxTensorsPerArgument = 1 << 20;

// How many tensors an argument stands for, if the attrs say.
std::optional<int64_t> CountOf(const ArgDef& arg, const Attrs& attrs) {
  if (arg.number_attr().empty() && arg.type_list_attr().empty()) return 1;
  if (const auto* count = attrs.Find<int64_t>(arg.number_attr())) return *count;
  if (const auto* dtypes = attrs.Find<std::vector<DType>>(arg.type_list_attr()))
    return std::ssize(*dtypes);
  return std::nullopt;
}

// What the inputs say about an attr. `arguments` comes from AssignArguments().
std::optional<AttrData> InferFromInputs(const proto::OpDef& signature, absl::string_view name,
                                        absl::Span<const int> arguments,
                                        absl::Span<const DType> inputs) {
  for (int i = 0; i < signature.input_arg_size(); ++i) {
    const ArgDef& arg = signature.input_arg(i);
    const auto run = std::ranges::equal_range(arguments, i);
    const auto dtypes = inputs.subspan(run.begin() - arguments.begin(), run.size());
    if (arg.type_attr() == name && !dtypes.empty()) return Dereferenced(dtypes[0]);
    if (arg.number_attr() == name) return std::ssize(dtypes);
    if (arg.type_list_attr() == name) {
      std::vector<DType> list(dtypes.size());
      std::ranges::transform(dtypes, list.begin(), Dereferenced);
      return list;
    }
  }
  return std::nullopt;
}

absl::StatusOr<AttrData> Complete(const AttrDef& def, std::optional<AttrData> value) {
  if (!value && def.has_default_value()) {
    GRAPHKIT_ASSIGN_OR_RETURN(value, DecodeAttr(Bytes::Own(SerializeBinary(def.default_value()))));
  }
  GRAPHKIT_REQUIRE(value, "attr ", Quote(def.name()), " is missing");
  GRAPHKIT_REQUIRE(value->Settle(def.type()), "attr ", Quote(def.name()), ": expected ", def.type(),
                   ", not ", FormatAttr(EncodeAttr(*value)));
  GRAPHKIT_RETURN_IF_ERROR(CheckConstraints(def, *value), "attr ", Quote(def.name()));
  return *std::move(value);
}

// The signature may come from a model, and name attrs that it does not declare.
absl::Status AppendDTypes(const ArgDef& arg, const Attrs& attrs, DTypes& dtypes) {
  const int64_t count = CountOf(arg, attrs).value_or(-1);
  GRAPHKIT_REQUIRE(count >= 0 && count <= kMaxTensorsPerArgument, Quote(arg.name()),
                   " cannot stand for ", count, " tensors");
  if (const auto* list = attrs.Find<std::vector<DType>>(arg.type_list_attr())) {
    dtypes.insert(dtypes.end(), list->begin(), list->end());
    return absl::OkStatus();
  }
  const DType dtype = attrs.GetOr(arg.type_attr(), static_cast<DType>(arg.type()));
  dtypes.insert(dtypes.end(), count, arg.is_ref() ? ReferenceTo(dtype) : dtype);
  return absl::OkStatus();
}

absl::Status CheckInputs(const proto::OpDef& signature, const Attrs& attrs,
                         absl::Span<const int> arguments, absl::Span<const DType> inputs) {
  DTypes expected;
  for (const ArgDef& arg : signature.input_arg())
    GRAPHKIT_RETURN_IF_ERROR(AppendDTypes(arg, attrs, expected));
  GRAPHKIT_REQUIRE(inputs.size() == expected.size(), "takes ",
                   Plural(std::ssize(expected), "input"), ", but has ", inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    GRAPHKIT_REQUIRE(inputs[i] == expected[i] || Dereferenced(inputs[i]) == expected[i], "input ",
                     i, " (", Printable(signature.input_arg(arguments[i]).name()), ") is ",
                     inputs[i], ", but must be ", expected[i]);
  }
  return absl::OkStatus();
}

ArgumentRange RangeAmong(const google::protobuf::RepeatedPtrField<ArgDef>& args, const Attrs& attrs,
                         absl::string_view name) {
  int first = 0;
  for (const ArgDef& arg : args) {
    const int count = static_cast<int>(CountOf(arg, attrs).value_or(0));
    if (arg.name() == name) return {.first = first, .count = count};
    first += count;
  }
  return {};
}

// An op of another format takes whatever attrs its node has.
absl::StatusOr<Call> BindByRule(const Op& op, const Graph& graph, const Node& node,
                                absl::Span<const DType> inputs) {
  Call call{.name = op.name, .op = &op, .attrs = {{kOwnName, std::string(op.name)}}};
  for (const Attr& attr : node.attrs) {
    GRAPHKIT_ASSIGN_OR_RETURN(AttrData value, DecodeAttr(graph, attr), "attr ", Quote(attr.name));
    call.attrs.Add(attr.name, std::move(value));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<DType> outputs, op.traits.types(call.attrs, inputs));
  call.output_dtypes.assign(outputs.begin(), outputs.end());
  return call;
}

}  // namespace

// Lists whose length no attr gives share what is left.
absl::StatusOr<std::vector<int>> AssignArguments(const proto::OpDef& signature, const Attrs& given,
                                                 int64_t count) {
  int64_t fixed = 0;
  int64_t open_lists = 0;
  for (const ArgDef& arg : signature.input_arg()) {
    const std::optional<int64_t> size = CountOf(arg, given);
    GRAPHKIT_REQUIRE(size.value_or(0) >= 0, "attr ", Quote(arg.number_attr()), " is negative");
    fixed = AddSizes(fixed, size.value_or(0));
    open_lists += size ? 0 : 1;
  }
  const int64_t rest = count - fixed;
  GRAPHKIT_REQUIRE(open_lists > 0 ? rest >= 0 && rest % open_lists == 0 : rest == 0, "takes ",
                   Plural(fixed, "input"),
                   open_lists > 0 ? Cat(" and ", Plural(open_lists, "list")) : "", ", but has ",
                   count);
  std::vector<int> arguments;
  for (int i = 0; i < signature.input_arg_size(); ++i) {
    const std::optional<int64_t> size = CountOf(signature.input_arg(i), given);
    arguments.insert(arguments.end(), size ? *size : rest / open_lists, i);
  }
  return arguments;
}

absl::StatusOr<Call> Bind(const proto::OpDef& signature, const Attrs& given,
                          absl::Span<const DType> inputs) {
  Call call{.name = signature.name(), .op = FindOp(signature.name())};
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<int> arguments,
                            AssignArguments(signature, given, std::ssize(inputs)));
  for (const AttrDef& def : signature.attr()) {
    const AttrData* stated = given.Find(def.name());
    GRAPHKIT_ASSIGN_OR_RETURN(
        AttrData value,
        Complete(def,
                 stated ? *stated : InferFromInputs(signature, def.name(), arguments, inputs)));
    call.attrs.Add(def.name(), std::move(value));
  }
  GRAPHKIT_RETURN_IF_ERROR(CheckInputs(signature, call.attrs, arguments, inputs));
  for (const ArgDef& arg : signature.output_arg())
    GRAPHKIT_RETURN_IF_ERROR(AppendDTypes(arg, call.attrs, call.output_dtypes));
  call.takes_reference = !signature.input_arg().empty() && signature.input_arg(0).is_ref();
  return call;
}

absl::StatusOr<Call> Bind(const proto::OpDef& signature, const Graph& graph, const Node& node,
                          absl::Span<const DType> inputs) {
  if (const Op* op = FindOp(signature.name()); op != nullptr && op->traits.types != nullptr)
    return BindByRule(*op, graph, node, inputs);
  Attrs given;
  for (const AttrDef& def : signature.attr()) {
    const Attr* attr = node.FindAttr(def.name());
    if (attr == nullptr) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(AttrData value, DecodeAttr(graph, *attr), "attr ", Quote(def.name()));
    value.Settle(def.type());
    given.Add(def.name(), std::move(value));
  }
  absl::StatusOr<Call> call = Bind(signature, given, inputs);
  if (call.ok() && call->op != nullptr && call->op->traits.heeds_xla &&
      AttrAs<bool>(graph, node, kUnderXla) == true)
    call->attrs.Add(kUnderXla, true);
  return call;
}

ArgumentRange InputsNamed(const proto::OpDef& signature, const Attrs& attrs,
                          absl::string_view name) {
  return RangeAmong(signature.input_arg(), attrs, name);
}

ArgumentRange OutputsNamed(const proto::OpDef& signature, const Attrs& attrs,
                           absl::string_view name) {
  return RangeAmong(signature.output_arg(), attrs, name);
}

absl::Status CheckRunnable(const Call& call, absl::Span<const DType> inputs) {
  if (call.op == nullptr) return Unimplemented("there is no kernel for this op");
  const bool passes_handles = call.op->evaluate != nullptr || internal::ForwardsInputs(*call.op);
  DTypes dtypes = call.output_dtypes;
  if (!call.op->ignores_values)
    std::ranges::transform(inputs, std::back_inserter(dtypes), Dereferenced);
  for (const DType dtype : dtypes) {
    if (dtype == DType::kVariant && MovesVariants(call)) continue;
    if (SizeOf(dtype) == 0 && !(passes_handles && IsHandle(dtype)))
      return Unimplemented("tensors of ", dtype, " are not supported");
  }
  return absl::OkStatus();
}

absl::StatusOr<Call> BindKernel(const Graph& graph, const Node& node,
                                absl::Span<const DType> inputs) {
  const proto::OpDef* signature = FindSignature(node.op);
  if (signature == nullptr) return Unimplemented("there is no kernel for this op");
  GRAPHKIT_ASSIGN_OR_RETURN(Call call, Bind(*signature, graph, node, inputs));
  GRAPHKIT_RETURN_IF_ERROR(CheckRunnable(call, inputs));
  return call;
}

}  // namespace graphkit
