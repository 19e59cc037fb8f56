#include "graphkit/graph/ops/bind.h"

#include <algorithm>

#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/constant.h"
#include "graphkit/graph/model/op_signatures.h"
#include "graphkit/graph/model/serialize.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/proto/op.pb.h"

namespace graphkit {
namespace {

using proto::AttrValue;
using ArgDef = proto::OpDef::ArgDef;
using AttrDef = proto::OpDef::AttrDef;

constexpr int64_t kMaxTensorsPerArgument = 1 << 20;

// Nothing if `value` is not of the type that `type` names.
std::optional<Attrs::Value> Convert(const AttrValue& value, absl::string_view type) {
  const AttrValue::ListValue& list = value.list();
  const AttrValue::ValueCase kind = value.value_case();
  if (type == "int" && kind == AttrValue::kI) return int64_t{value.i()};
  if (type == "float" && kind == AttrValue::kF) return value.f();
  if (type == "bool" && kind == AttrValue::kB) return value.b();
  if (type == "string" && kind == AttrValue::kS) return value.s();
  if (type == "type" && kind == AttrValue::kType) return static_cast<DType>(value.type());
  if (type == "shape" && kind == AttrValue::kShape) return ToShape(value.shape());
  // Early versions of TensorFlow wrote an empty list as no value at all.
  if (kind != AttrValue::kList && kind != AttrValue::VALUE_NOT_SET) return std::nullopt;
  const bool is_empty = list.ByteSizeLong() == 0;
  if (type == "list(int)" && (is_empty || !list.i().empty()))
    return Dims(list.i().begin(), list.i().end());
  if (type == "list(type)" && (is_empty || !list.type().empty())) {
    std::vector<DType> dtypes;
    for (const int dtype : list.type()) dtypes.push_back(static_cast<DType>(dtype));
    return dtypes;
  }
  return std::nullopt;
}

absl::Status CheckConstraints(const AttrDef& def, const Attrs::Value& value) {
  const AttrValue::ListValue& allowed = def.allowed_values().list();
  const auto listed = [&] { return FormatAttr(SerializeBinary(def.allowed_values())); };
  if (const auto* dtype = std::get_if<DType>(&value)) {
    GRAPHKIT_REQUIRE(
        allowed.type().empty() || std::ranges::count(allowed.type(), static_cast<int>(*dtype)) > 0,
        *dtype, " is not one of ", listed());
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    GRAPHKIT_REQUIRE(allowed.s().empty() || std::ranges::count(allowed.s(), *text) > 0,
                     Quote(*text), " is not one of ", listed());
  } else if (const auto* number = std::get_if<int64_t>(&value)) {
    GRAPHKIT_REQUIRE(!def.has_minimum() || *number >= def.minimum(), *number,
                     " is below the minimum of ", def.minimum());
  }
  return absl::OkStatus();
}

absl::StatusOr<Attrs::Value> Decode(const Graph& graph, const Attr& attr, const AttrDef& def) {
  if (const auto tensor = TensorInAttr(attr.encoded); tensor && def.type() == "tensor") {
    GRAPHKIT_ASSIGN_OR_RETURN(const Constant constant, Constant::Decode(graph.Share(*tensor)));
    GRAPHKIT_ASSIGN_OR_RETURN(Tensor value, constant.Expand());
    return value;
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const AttrValue parsed, ParseAttr(attr.encoded));
  std::optional<Attrs::Value> value = Convert(parsed, def.type());
  GRAPHKIT_REQUIRE(value, "expected ", def.type(), ", not ", FormatAttr(attr.encoded));
  return *std::move(value);
}

// What the inputs say about an attr. No op that runs here has more than one list of inputs.
std::optional<Attrs::Value> InferFromInputs(const proto::OpDef& signature, absl::string_view name,
                                            absl::Span<const DType> inputs) {
  const int64_t list_size = std::ssize(inputs) - signature.input_arg_size() + 1;
  int64_t position = 0;
  for (const ArgDef& arg : signature.input_arg()) {
    if (list_size < 0 || position >= std::ssize(inputs)) break;
    if (arg.type_attr() == name) return inputs[position];
    if (arg.number_attr() == name) return list_size;
    if (arg.type_list_attr() == name) {
      return std::vector<DType>(inputs.begin() + position, inputs.begin() + position + list_size);
    }
    position += arg.number_attr().empty() && arg.type_list_attr().empty() ? 1 : list_size;
  }
  return std::nullopt;
}

absl::StatusOr<DTypes> ExpandArgument(const ArgDef& arg, const Attrs& attrs) {
  if (!arg.type_list_attr().empty()) {
    const auto& dtypes = attrs.Get<std::vector<DType>>(arg.type_list_attr());
    return DTypes(dtypes.begin(), dtypes.end());
  }
  const int64_t count = arg.number_attr().empty() ? 1 : attrs.Get<int64_t>(arg.number_attr());
  GRAPHKIT_REQUIRE(count >= 0 && count <= kMaxTensorsPerArgument, "attr ", Quote(arg.number_attr()),
                   ": ", count, " is out of range");
  return DTypes(count, attrs.GetOr(arg.type_attr(), static_cast<DType>(arg.type())));
}

absl::Status CheckInputs(const proto::OpDef& signature, const Attrs& attrs,
                         absl::Span<const DType> inputs) {
  std::vector<std::pair<const ArgDef*, DType>> expected;
  for (const ArgDef& arg : signature.input_arg()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const DTypes dtypes, ExpandArgument(arg, attrs));
    for (const DType dtype : dtypes) expected.emplace_back(&arg, dtype);
  }
  GRAPHKIT_REQUIRE(inputs.size() == expected.size(), "takes ",
                   Plural(std::ssize(expected), "input"), ", but has ", inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    GRAPHKIT_REQUIRE(inputs[i] == expected[i].second, "input ", i, " (", expected[i].first->name(),
                     ") is ", inputs[i], ", but must be ", expected[i].second);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Call> Bind(const Graph& graph, const Node& node, absl::Span<const DType> inputs) {
  Call call{.op = FindOp(node.op)};
  if (call.op == nullptr) return Unimplemented("there is no kernel for this op");
  const proto::OpDef& signature = *FindBuiltinSignature(node.op);

  for (const AttrDef& def : signature.attr()) {
    std::optional<Attrs::Value> value;
    if (const Attr* attr = node.FindAttr(def.name())) {
      GRAPHKIT_ASSIGN_OR_RETURN(value, Decode(graph, *attr, def), "attr ", Quote(def.name()));
    } else if (value = InferFromInputs(signature, def.name(), inputs);
               !value && def.has_default_value()) {
      value = Convert(def.default_value(), def.type());
    }
    GRAPHKIT_REQUIRE(value, "attr ", Quote(def.name()), " is missing");
    GRAPHKIT_RETURN_IF_ERROR(CheckConstraints(def, *value), "attr ", Quote(def.name()));
    call.attrs.Set(def.name(), *std::move(value));
  }
  GRAPHKIT_RETURN_IF_ERROR(CheckInputs(signature, call.attrs, inputs));

  for (const ArgDef& arg : signature.output_arg()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const DTypes dtypes, ExpandArgument(arg, call.attrs));
    for (const DType dtype : dtypes) {
      if (SizeOf(dtype) == 0) return Unimplemented("tensors of ", dtype, " are not supported");
      call.output_dtypes.push_back(dtype);
    }
  }
  return call;
}

}  // namespace graphkit
