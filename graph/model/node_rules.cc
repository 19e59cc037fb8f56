#include "graphkit/graph/model/node_rules.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/kernels/base/suggest.h"
#include "graphkit/proto/graph.pb.h"

namespace graphkit {
namespace {

using ArgDef = proto::OpDef::ArgDef;
using ArgDefs = google::protobuf::RepeatedPtrField<ArgDef>;
using AttrDef = proto::OpDef::AttrDef;

const AttrDef* FindAttrDef(const proto::OpDef* signature, absl::string_view name) {
  if (signature == nullptr) return nullptr;
  for (const AttrDef& def : signature->attr()) {
    if (def.name() == name) return &def;
  }
  return nullptr;
}

absl::Status NoSuchAttr(const proto::OpDef* signature, absl::string_view op,
                        absl::string_view name) {
  std::vector<absl::string_view> names;
  if (signature != nullptr) {
    for (const AttrDef& def : signature->attr()) names.emplace_back(def.name());
  }
  return NotFound(Printable(op), " has no attr ", Quote(name), DidYouMean(name, names));
}

// The attr that gives the length of an argument. Empty if that is a single tensor.
const std::string& LengthAttr(const ArgDef& arg) {
  return arg.number_attr().empty() ? arg.type_list_attr() : arg.number_attr();
}

// Whether the attr only says which dtypes some inputs or outputs have, or how many there are.
bool DescribesArguments(const proto::OpDef& signature, absl::string_view name) {
  const auto uses = [&](const ArgDef& arg) {
    return arg.type_attr() == name || LengthAttr(arg) == name;
  };
  return std::ranges::any_of(signature.input_arg(), uses) ||
         std::ranges::any_of(signature.output_arg(), uses);
}

// The dtypes of the tensors that one argument stands for.
absl::StatusOr<std::vector<DType>> DTypesOfArgument(const MetaGraph& meta, const Graph& graph,
                                                    const Node& node, const ArgDef& arg) {
  const auto read = [&](const std::string& name,
                        const AttrData& fallback) -> absl::StatusOr<AttrData> {
    if (name.empty()) return fallback;
    GRAPHKIT_ASSIGN_OR_RETURN(AttrData value, AttrOrDefault(meta, graph, node, name));
    GRAPHKIT_REQUIRE(value.Settle(fallback.kind()), "attr ", Quote(name), ": expected ",
                     fallback.kind(), ", not ", value.kind());
    return value;
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const AttrData list, read(arg.type_list_attr(), std::vector<DType>()));
  if (!arg.type_list_attr().empty()) return std::get<std::vector<DType>>(list);
  GRAPHKIT_ASSIGN_OR_RETURN(const AttrData length, read(arg.number_attr(), int64_t{1}));
  GRAPHKIT_ASSIGN_OR_RETURN(const AttrData type,
                            read(arg.type_attr(), static_cast<DType>(arg.type())));
  constexpr int64_t kMaxLength = 1 << 20;
  const int64_t count = std::get<int64_t>(length);
  GRAPHKIT_REQUIRE(count >= 0 && count <= kMaxLength, Quote(arg.name()), " cannot stand for ",
                   count, " tensors");
  const DType dtype = std::get<DType>(type);
  return std::vector(count, arg.is_ref() ? ReferenceTo(dtype) : dtype);
}

// Of the node's inputs or of its outputs, as `side` selects.
absl::StatusOr<std::vector<DType>> DeclaredDTypes(const MetaGraph& meta, const Graph& graph,
                                                  const Node& node,
                                                  const ArgDefs& (proto::OpDef::*side)() const) {
  const proto::OpDef* signature = meta.FindOpSignature(node.op);
  GRAPHKIT_REQUIRE(signature != nullptr, "the op is unknown");
  std::vector<DType> all;
  for (const ArgDef& arg : (signature->*side)()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const auto dtypes, DTypesOfArgument(meta, graph, node, arg));
    all.insert(all.end(), dtypes.begin(), dtypes.end());
  }
  return all;
}

// How many inputs each argument takes. Lists of one length share what the others leave. Those of
// several lengths must have them in their attrs.
std::vector<int64_t> ArgumentLengths(const Graph& graph, const Node& node, const ArgDefs& args) {
  std::vector<absl::string_view> lists;
  for (const ArgDef& arg : args) {
    if (!LengthAttr(arg).empty()) lists.emplace_back(LengthAttr(arg));
  }
  const int64_t rest = std::ssize(node.inputs) - (args.size() - std::ssize(lists));
  std::vector<int64_t> lengths;
  for (const ArgDef& arg : args) {
    const std::string& attr = LengthAttr(arg);
    if (attr.empty()) {
      lengths.push_back(1);
    } else if (std::ranges::count(lists, attr) == std::ssize(lists)) {
      lengths.push_back(rest / std::ssize(lists));
    } else if (const auto dtypes = AttrAs<std::vector<DType>>(graph, node, attr)) {
      lengths.push_back(std::ssize(*dtypes));
    } else {
      lengths.push_back(AttrAs<int64_t>(graph, node, attr).value_or(-1));
    }
  }
  return lengths;
}

absl::Status CheckAllowed(const AttrDef& def, const AttrData& value) {
  const auto* list = std::get_if<Dims>(&value);
  GRAPHKIT_REQUIRE(list == nullptr || !def.has_minimum() || std::ssize(*list) >= def.minimum(),
                   "needs at least ", Plural(def.minimum(), "element"));
  return CheckConstraints(def, value);
}

absl::Status CheckReferents(const MetaGraph& meta, const AttrData& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) {
    GRAPHKIT_REQUIRE(!tensor->is_null() && !IsHandle(tensor->dtype()) &&
                         (tensor->has_data() || tensor->shape().num_elements() == 0),
                     "the tensor has no elements that a file can hold");
  }
  std::vector<FunctionName> functions;
  if (const auto* one = std::get_if<FunctionName>(&value)) functions.push_back(*one);
  if (const auto* list = std::get_if<std::vector<FunctionName>>(&value)) functions = *list;
  for (const FunctionName& function : functions) {
    GRAPHKIT_REQUIRE(meta.FindOpSignature(function.name) != nullptr, "there is no function ",
                     Quote(function.name));
  }
  return absl::OkStatus();
}

std::string FormatDTypes(const std::vector<DType>& dtypes) {
  return FormatAttr(EncodeAttr(dtypes));
}

// Of a function that leaves no attr open.
std::vector<DType> FixedDTypes(const ArgDefs& args) {
  std::vector<DType> dtypes;
  for (const ArgDef& arg : args) dtypes.push_back(static_cast<DType>(arg.type()));
  return dtypes;
}

// The last argument of a call, a branch or a loop is the list that its functions are passed.
absl::Status CheckBodies(const MetaGraph& meta, const Graph& graph, const Node& node,
                         const proto::OpDef& signature, const std::vector<DType>& inputs) {
  if (meta.FindFunction(node.op) != nullptr) return absl::OkStatus();
  for (const Function* body : Frontend::Of(meta).BodiesOf(meta, graph, node)) {
    const proto::OpDef& callee = body->header->signature();
    if (!callee.attr().empty()) continue;
    const std::vector<DType> takes = FixedDTypes(callee.input_arg());
    const std::vector<DType> gives = FixedDTypes(callee.output_arg());
    const int64_t skipped = std::ssize(inputs) - std::ssize(takes);
    GRAPHKIT_REQUIRE(skipped >= 0 && skipped < signature.input_arg_size() &&
                         std::equal(takes.begin(), takes.end(), inputs.begin() + skipped),
                     "function ", Quote(body->name), " takes ", FormatDTypes(takes),
                     ", but the inputs are ", FormatDTypes(inputs));
    GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<DType> outputs,
                              DeclaredDTypes(meta, graph, node, &proto::OpDef::output_arg));
    GRAPHKIT_REQUIRE(gives == outputs, "function ", Quote(body->name), " returns ",
                     FormatDTypes(gives), ", but the outputs are ", FormatDTypes(outputs));
  }
  return absl::OkStatus();
}

std::optional<DType> ConstantDType(const MetaGraph& meta, const Graph& graph, const Node& node) {
  if (!Frontend::Of(meta).MeaningOf(node.op).is_constant) return std::nullopt;
  const std::optional<Tensor> value = AttrAs<Tensor>(graph, node, "value");
  return value ? std::optional(value->dtype()) : std::nullopt;
}

}  // namespace

absl::Status CheckConstraints(const AttrDef& def, const AttrData& value) {
  const proto::AttrValue::ListValue& allowed = def.allowed_values().list();
  const auto listed = [&] { return FormatAttr(SerializeBinary(def.allowed_values())); };
  const auto check_dtype = [&](DType dtype) -> absl::Status {
    GRAPHKIT_REQUIRE(
        allowed.type().empty() || std::ranges::count(allowed.type(), static_cast<int>(dtype)) > 0,
        dtype, " is not one of ", listed());
    return absl::OkStatus();
  };
  if (const auto* dtype = std::get_if<DType>(&value)) {
    GRAPHKIT_REQUIRE(*dtype != DType::kInvalid, "is not a dtype");
    return check_dtype(*dtype);
  }
  if (const auto* dtypes = std::get_if<std::vector<DType>>(&value)) {
    for (const DType dtype : *dtypes) GRAPHKIT_RETURN_IF_ERROR(check_dtype(dtype));
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    GRAPHKIT_REQUIRE(allowed.s().empty() || std::ranges::count(allowed.s(), *text) > 0,
                     Quote(*text), " is not one of ", listed());
  } else if (const auto* number = std::get_if<int64_t>(&value)) {
    GRAPHKIT_REQUIRE(!def.has_minimum() || *number >= def.minimum(), *number,
                     " is below the minimum of ", def.minimum());
  } else if (const auto* shape = std::get_if<Shape>(&value)) {
    return shape->ValidateKnownPart();
  }
  return absl::OkStatus();
}

absl::StatusOr<AttrData> AttrOrDefault(const MetaGraph& meta, const Graph& graph, const Node& node,
                                       absl::string_view name) {
  const proto::OpDef* signature = meta.FindOpSignature(node.op);
  const AttrDef* def = FindAttrDef(signature, name);
  const Attr* attr = node.FindAttr(name);
  if (attr == nullptr && def == nullptr) return NoSuchAttr(signature, node.op, name);
  if (attr == nullptr && !def->has_default_value())
    return NotFound("attr ", Quote(name), " is missing");
  GRAPHKIT_ASSIGN_OR_RETURN(
      AttrData value,
      DecodeAttr(attr != nullptr ? graph.Share(attr->encoded)
                                 : Bytes::Own(SerializeBinary(def->default_value()))),
      "attr ", Quote(name));
  if (def != nullptr) value.Settle(def->type());
  return value;
}

absl::Status CheckAttr(const MetaGraph& meta, absl::string_view op, absl::string_view name,
                       AttrData value) {
  GRAPHKIT_RETURN_IF_ERROR(CheckReferents(meta, value), "attr ", Quote(name));
  if (absl::StartsWith(name, "_")) return absl::OkStatus();
  const proto::OpDef* signature = meta.FindOpSignature(op);
  GRAPHKIT_REQUIRE(signature != nullptr, "the op is unknown");
  const AttrDef* def = FindAttrDef(signature, name);
  if (def == nullptr) return NoSuchAttr(signature, op, name);
  GRAPHKIT_REQUIRE(value.Settle(def->type()), "attr ", Quote(name), ": expected ", def->type(),
                   ", not ", FormatAttr(EncodeAttr(value)));
  return WithContext(CheckAllowed(*def, value), "attr ", Quote(name));
}

absl::StatusOr<std::vector<Attr>> CarryAttrs(const MetaGraph& meta, Graph& graph, const Node& node,
                                             const proto::OpDef& to) {
  const proto::OpDef* from = meta.FindOpSignature(node.op);
  std::vector<Attr> carried;
  for (const Attr& attr : node.attrs) {
    if (absl::StartsWith(attr.name, "_") || FindAttrDef(&to, attr.name) != nullptr) {
      carried.push_back(attr);
      continue;
    }
    const AttrDef* def = FindAttrDef(from, attr.name);
    GRAPHKIT_REQUIRE(def != nullptr && (DescribesArguments(*from, attr.name) ||
                                        attr.encoded == SerializeBinary(def->default_value())),
                     Printable(to.name()), " has no attr ", Quote(attr.name), ", so its value ",
                     FormatAttr(attr.encoded), " would be lost; remove the attr first");
  }
  // A default of the old op is spelled out where the new op has another, or none.
  for (const AttrDef& def : to.attr()) {
    const AttrDef* old = FindAttrDef(from, def.name());
    if (old == nullptr || !old->has_default_value() || node.FindAttr(def.name()) != nullptr)
      continue;
    std::string value = SerializeBinary(old->default_value());
    if (value != SerializeBinary(def.default_value()))
      carried.push_back({.name = def.name(), .encoded = graph.Retain(std::move(value))});
  }
  return carried;
}

void SetAndInferAttrs(const MetaGraph& meta, Graph& graph, NodeId id, const AttrList& given) {
  // The first value for a name counts.
  std::vector<absl::string_view> done = {""};
  const auto set = [&](absl::string_view name, const AttrData& value) {
    if (std::ranges::count(done, name) > 0) return;
    done.push_back(name);
    SetAttr(graph, id, name, value);
  };
  for (const auto& [name, value] : given) set(name, value);

  const Node& node = graph.node(id);
  if (const std::optional<DType> dtype = ConstantDType(meta, graph, node)) set("dtype", *dtype);
  const proto::OpDef* signature = meta.FindOpSignature(node.op);
  if (signature == nullptr) return;
  const std::vector<int64_t> lengths = ArgumentLengths(graph, node, signature->input_arg());
  absl::Span<const Endpoint> rest = node.inputs;
  for (int i = 0; i < std::ssize(lengths) && lengths[i] >= 0 && lengths[i] <= std::ssize(rest);
       rest.remove_prefix(lengths[i++])) {
    std::vector<DType> dtypes;
    for (const Endpoint input : rest.first(lengths[i]))
      dtypes.push_back(Dereferenced(OutputDType(meta, graph, input).value_or(DType::kInvalid)));
    const ArgDef& arg = signature->input_arg(i);
    set(arg.number_attr(), lengths[i]);
    if (std::ranges::count(dtypes, DType::kInvalid) > 0) continue;
    set(arg.type_list_attr(), dtypes);
    if (!dtypes.empty()) set(arg.type_attr(), dtypes[0]);
  }
}

absl::StatusOr<DType> OutputDType(const MetaGraph& meta, const Graph& graph, Endpoint tensor) {
  const Node& node = graph.node(tensor.node);
  const auto dtypes = DeclaredDTypes(meta, graph, node, &proto::OpDef::output_arg);
  if (!dtypes.ok()) return DType::kInvalid;
  GRAPHKIT_REQUIRE(tensor.port >= 0 && tensor.port < std::ssize(*dtypes), Describe(node),
                   " has no output ", Printable(graph.PortName(tensor.port)));
  return (*dtypes)[tensor.port];
}

absl::Status CheckNode(const MetaGraph& meta, const Graph& graph, const Node& node) {
  const proto::OpDef* signature = meta.FindOpSignature(node.op);
  if (signature == nullptr) return absl::OkStatus();
  const auto expect_inputs = [&](int64_t count) {
    GRAPHKIT_REQUIRE(count == std::ssize(node.inputs), "takes ", Plural(count, "input"),
                     ", but has ", node.inputs.size());
    return absl::OkStatus();
  };
  // First if possible, since without its inputs a node also lacks the attrs that follow from them.
  if (std::ranges::all_of(signature->input_arg(), &std::string::empty, LengthAttr))
    GRAPHKIT_RETURN_IF_ERROR(expect_inputs(signature->input_arg_size()));
  for (const AttrDef& def : signature->attr()) {
    if (def.has_default_value() && node.FindAttr(def.name()) == nullptr) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(AttrData value, AttrOrDefault(meta, graph, node, def.name()));
    GRAPHKIT_RETURN_IF_ERROR(CheckAttr(meta, node.op, def.name(), std::move(value)));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<DType> inputs,
                            DeclaredDTypes(meta, graph, node, &proto::OpDef::input_arg));
  GRAPHKIT_RETURN_IF_ERROR(expect_inputs(std::ssize(inputs)));
  if (const std::optional<DType> dtype = ConstantDType(meta, graph, node)) {
    GRAPHKIT_REQUIRE(dtype == TypeAttr(node, "dtype"), "its value is ", *dtype,
                     R"(, which is not what the attr "dtype" says)");
  }
  return CheckBodies(meta, graph, node, *signature, inputs);
}

absl::Status CheckEdges(const MetaGraph& meta, const Graph& graph, const Node& node) {
  const auto declared = DeclaredDTypes(meta, graph, node, &proto::OpDef::input_arg);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(const DType dtype, OutputDType(meta, graph, node.inputs[i]), "input ",
                              i);
    if (dtype == DType::kInvalid || !declared.ok() || i >= declared->size()) continue;
    const DType wanted = (*declared)[i];
    GRAPHKIT_REQUIRE(dtype == wanted || Dereferenced(dtype) == wanted, "input ", i, " (",
                     Quote(graph.TensorName(node.inputs[i], /*terse=*/true)), ") is ", dtype,
                     ", but must be ", wanted);
  }
  return absl::OkStatus();
}

}  // namespace graphkit
