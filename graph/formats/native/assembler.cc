#include "graphkit/graph/formats/native/assembler.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/proto/graph.pb.h"

namespace graphkit::native {

int64_t BitsOf(DType dtype) {
  if (dtype == DType::kString) return 0;
  if (SizeOf(dtype) > 0) return 8 * SizeOf(dtype);
  const std::string name = ToString(dtype);
  if (name.starts_with("float8")) return 8;
  return name.ends_with("int4") ? 4 : name.ends_with("int2") ? 2 : 0;
}

DType ForeignDType(int64_t number) {
  constexpr int64_t kFirst = 1000;
  Ensure(number >= 0 && number < kFirst, "there is no dtype ", number);
  return static_cast<DType>(kFirst + number);
}

absl::string_view WithoutRepeatMark(absl::string_view name) {
  absl::string_view stem = name;
  while (!stem.empty() && absl::ascii_isdigit(stem.back())) stem.remove_suffix(1);
  return stem.size() < name.size() && absl::ConsumeSuffix(&stem, kRepeatMark) ? stem : name;
}

NodeId Assembler::Add(absl::string_view name, absl::string_view op, Node::Role role) {
  store_->attrs.emplace_back();
  return graph_.Add({.name = name, .op = op, .role = role});
}

NodeId Assembler::AddArgument(absl::string_view name) {
  const NodeId id = Add(name, "_Arg", Node::Role::kArgument);
  Set(id, "index", arguments_++);
  return id;
}

NodeId Assembler::AddResult(absl::string_view name, Endpoint value) {
  const NodeId id = Add(name, "_Retval", Node::Role::kResult);
  graph_.node(id).inputs = {value};
  Set(id, "index", results_++);
  return id;
}

void Assembler::Set(NodeId id, absl::string_view name, const AttrData& value) {
  Set(id, {.name = Retain(std::string(name)), .encoded = Retain(EncodeAttr(value))});
}

void Assembler::Set(NodeId id, Attr attr) { store_->attrs[id].push_back(attr); }

absl::string_view Assembler::Peek(NodeId id, absl::string_view name) const {
  const auto found = std::ranges::find(store_->attrs[id], name, &Attr::name);
  return found != store_->attrs[id].end() ? found->encoded : "";
}

void Assembler::SetTensor(NodeId id, absl::string_view name, const FileTensor& tensor) {
  Take(tensor.spec.shape.Validate());
  const int64_t size = tensor.spec.shape.num_elements();
  if (tensor.spec.dtype == DType::kString) {
    Ensure(std::ssize(tensor.strings) == size, "a ", tensor.spec, " has ",
           Plural(std::ssize(tensor.strings), "string"));
    return Set(id, name, Tensor::Of(tensor.spec.shape, tensor.strings));
  }
  const int64_t bits = BitsOf(tensor.spec.dtype);
  const int64_t bytes = std::ssize(tensor.elements.view);
  const int64_t expected = bits >= 8 ? size * (bits / 8) : (size * bits + 7) / 8;
  if (bits != 0 && bytes != expected)
    Reject("a ", tensor.spec, " takes ", Plural(expected, "byte"), ", but has ",
           FormatCount(bytes));

  Spec held = tensor.spec;
  if (SizeOf(held.dtype) == 0) {
    Set(id, Cat(name, kPackedDType), held.dtype);
    Set(id, Cat(name, kPackedShape), held.shape);
    held = {DType::kUInt8, {bytes}};
  }
  proto::AttrValue header;
  header.mutable_tensor()->set_dtype(static_cast<proto::DataType>(held.dtype));
  WriteShape(held.shape, *header.mutable_tensor()->mutable_tensor_shape());
  if (tensor.elements.owner != nullptr) graph_.Retain(tensor.elements.owner);
  Set(id, {.name = Retain(std::string(name)),
           .encoded = Retain(SerializeBinary(header)),
           .elements = tensor.elements.view});
}

void Assembler::SetInputs(NodeId id, std::vector<Endpoint> inputs) {
  while (!inputs.empty() && inputs.back().node == kNoNode) inputs.pop_back();
  Dims absent;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    if (inputs[i].node == kNoNode) {
      absent.push_back(i);
    } else {
      graph_.node(id).inputs.push_back(inputs[i]);
    }
  }
  if (!absent.empty()) Set(id, kAbsentInputs, absent);
}

void Assembler::Seal(NodeId id) {
  std::vector<Attr>& attrs = store_->attrs[id];
  std::ranges::sort(attrs, std::less{}, &Attr::name);
  if (const auto twice = std::ranges::adjacent_find(attrs, {}, &Attr::name); twice != attrs.end())
    Reject(Describe(graph_.node(id)), ": has the attr ", Quote(twice->name), " twice");
  graph_.node(id).attrs = attrs;
}

Graph Assembler::Finish() && {
  for (NodeId id = 0; id < graph_.size(); ++id) Seal(id);
  graph_.SetOwnNames(std::move(names_));
  graph_.Retain(std::move(store_));
  return std::move(graph_);
}

Function MakeFunction(std::string name, Graph body) {
  auto header = std::make_shared<proto::FunctionDef>();
  proto::OpDef& signature = *header->mutable_signature();
  signature.set_name(name);
  for (const Node& node : body.nodes()) {
    if (node.role != Node::Role::kArgument && node.role != Node::Role::kResult) continue;
    auto& arg = *(node.role == Node::Role::kArgument ? signature.add_input_arg()
                                                     : signature.add_output_arg());
    arg.set_name(std::string(node.name));
    arg.set_type(static_cast<proto::DataType>(TypeAttr(node, "T").value_or(DType::kInvalid)));
  }
  return {.name = std::move(name), .body = std::move(body), .header = std::move(header)};
}

std::vector<Endpoint> InputsByPosition(const Graph& graph, const Node& node) {
  const Dims absent = AttrAs<Dims>(graph, node, kAbsentInputs).value_or(Dims());
  std::vector<Endpoint> inputs;
  const auto* next = absent.begin();
  for (const Endpoint input : node.inputs) {
    for (; next != absent.end() && *next == std::ssize(inputs); ++next) inputs.emplace_back();
    inputs.push_back(input);
  }
  return inputs;
}

int64_t OutputCountOf(const Graph& graph, const Node& node) {
  return AttrAs<int64_t>(graph, node, kOutputCount).value_or(1);
}

}  // namespace graphkit::native
