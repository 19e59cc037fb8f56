#include "graphkit/graph/formats/onnx/graph_reader.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/match.h"
#include "graphkit/graph/formats/onnx/frontend.h"
#include "graphkit/graph/formats/onnx/schema.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/proto/op.pb.h"

// NOLINTBEGIN(misc-no-recursion): the depth of subgraphs is limited.
namespace graphkit::onnx {
namespace {

using Attribute = AttributeProto;

// The field that holds an attr's value. The first IR version has no field that tells.
int ValueField(Fields& attr) {
  constexpr std::array kByKind = {
      Attribute::kFloat,   Attribute::kInt,    Attribute::kString,       Attribute::kTensor,
      Attribute::kGraph,   Attribute::kFloats, Attribute::kInts,         Attribute::kStrings,
      Attribute::kTensors, Attribute::kGraphs, Attribute::kSparseTensor, Attribute::kSparseTensors,
      Attribute::kType,    Attribute::kTypes};
  const int64_t kind = attr.Int(Attribute::kKind);
  if (kind > 0 && kind <= std::ssize(kByKind)) return kByKind[kind - 1];
  const auto* found = std::ranges::find_if(kByKind, [&](int number) { return attr.Has(number); });
  return found != kByKind.end() ? *found : Attribute::kInts;
}

std::vector<float> FloatsOf(Fields& attr, int number) {
  const Bytes bytes = attr.Fixed(number, sizeof(float));
  std::vector<float> floats(bytes.view.size() / sizeof(float));
  bytes.view.copy(reinterpret_cast<char*>(floats.data()), bytes.view.size());
  return floats;
}

// Nothing if the field holds a message.
std::optional<AttrData> PlainValue(Fields& attr, int field) {
  if (field == Attribute::kInt) return attr.Int(field);
  if (field == Attribute::kString) return std::string(attr.Text(field));
  if (field == Attribute::kFloats) return FloatsOf(attr, field);
  if (field == Attribute::kFloat) {
    const std::vector<float> all = FloatsOf(attr, field);
    return all.empty() ? 0.0F : all.back();
  }
  if (field == Attribute::kInts) {
    const std::vector<int64_t> ints = attr.Ints(field);
    return Dims(ints.begin(), ints.end());
  }
  if (field != Attribute::kStrings) return std::nullopt;
  const std::vector<absl::string_view> texts = attr.Texts(field);
  return std::vector<std::string>(texts.begin(), texts.end());
}

void ExpectNoCycle(const Graph& graph) {
  std::vector<bool> done(graph.size(), false);
  for (const NodeId id : DataflowOrder(graph)) {
    for (const Endpoint input : graph.node(id).inputs) {
      if (!done[input.node])
        Reject(Describe(graph.node(id)), ": is on a cycle, through ",
               Quote(graph.node(input.node).name));
    }
    done[id] = true;
  }
}

}  // namespace

Tensor TensorOfConstant(absl::string_view name, const AttrData& value) {
  const auto list = []<typename T>(const std::vector<T>& items) {
    return Tensor::Of<T>({std::ssize(items)}, items);
  };
  if (const auto* x = std::get_if<float>(&value); x && name == "value_float")
    return Tensor::Scalar(*x);
  if (const auto* x = std::get_if<int64_t>(&value); x && name == "value_int")
    return Tensor::Scalar(*x);
  if (const auto* x = std::get_if<std::string>(&value); x && name == "value_string")
    return Tensor::Scalar(*x);
  if (const auto* x = std::get_if<std::vector<float>>(&value); x && name == "value_floats")
    return list(*x);
  if (const auto* x = std::get_if<Dims>(&value); x && name == "value_ints")
    return list(std::vector<int64_t>(x->begin(), x->end()));
  if (const auto* x = std::get_if<std::vector<std::string>>(&value); x && name == "value_strings")
    return list(*x);
  return {};
}

absl::string_view FullDomain(absl::string_view domain) {
  return domain.empty() ? kStandardDomain : domain;
}

std::string Library::NameOf(const OpId& op) {
  const auto [entry, is_new] = op_names.try_emplace(op);
  if (!is_new) return entry->second;
  const auto [domain, name, overload] = op;
  const bool is_ours = name == native::kInputOp || name == kInitializerOp || name.empty() ||
                       absl::StartsWith(name, "_") || absl::StrContains(name, "::");
  const bool is_taken =
      function_names.contains(name) ||
      (domain != kStandardDomain && FindSignature(kStandardDomain, name, kNewestOpset) != nullptr);
  entry->second = is_ours || is_taken || !overload.empty()
                      ? Cat(domain, "::", name, overload.empty() ? "" : "::", overload)
                      : std::string(name);
  return entry->second;
}

std::string Library::FreeFunctionName(const std::string& wanted) {
  std::string name = wanted;
  while (!function_names.insert(name).second)
    name = Cat(wanted, native::kRepeatMark, function_names.size(), name.size());
  return name;
}

Graph GraphReader::ReadMain(Fields graph) {
  AddInitializers(graph);
  for (Declared& input : ReadDeclared(graph, GraphProto::kInputs)) {
    const auto found = values_.find(input.name);
    if (found != values_.end() && out_.graph().node(found->second.node).op == kInitializerOp) {
      // Before IR version 4 every initialiser had to be listed as an input.
      if (library_.ir_version >= 4)
        out_.Set(found->second.node, "(is also an input)", input.type.text);
      continue;
    }
    const NodeId id = out_.Add(input.name, native::kInputOp);
    Define(input.name, {.node = id});
    out_.Set(id, "dtype", input.type.spec.dtype);
    out_.Set(id, "shape", input.type.spec.shape);
    if (input.type.spec.dtype == DType::kVariant) out_.Set(id, "(type)", input.type.text);
    if (!input.type.axis_names.empty()) out_.Set(id, kAxisNames, input.type.axis_names);
    inputs_.push_back(std::move(input));
  }
  AddNodes(graph.Texts(GraphProto::kNodes));
  outputs_ = ReadDeclared(graph, GraphProto::kOutputs);
  Connect();
  for (const Declared& output : outputs_)
    Within([] { return "the graph's output"; }, [&] { Resolve(output.name); });
  Close(graph);
  return std::move(out_).Finish();
}

Graph GraphReader::ReadSubgraph(Fields graph) {
  Ensure(depth_ < kMostNesting, "subgraphs are nested over ", kMostNesting, " deep");
  AddInitializers(graph);
  const NodeId initializers = out_.graph().size();
  for (const Declared& input : ReadDeclared(graph, GraphProto::kInputs)) {
    const auto found = values_.find(input.name);
    if (found == values_.end() || found->second.node >= initializers)
      Define(input.name, {.node = out_.AddArgument(input.name)});
  }
  AddNodes(graph.Texts(GraphProto::kNodes));
  outputs_ = ReadDeclared(graph, GraphProto::kOutputs);
  std::vector<absl::string_view> results;
  results.reserve(outputs_.size());
  for (const Declared& output : outputs_) results.push_back(output.name);
  Capture(results);
  Connect();
  for (const auto& [name, type] : outputs_)
    out_.Set(out_.AddResult(name, Resolve(name)), kDeclaredShape, type.spec.shape);
  Close(graph);
  return std::move(out_).Finish();
}

Graph GraphReader::ReadFunction(Fields& function) {
  for (const absl::string_view name : function.Texts(FunctionProto::kInputs))
    Define(name, {.node = out_.AddArgument(name)});
  AddNodes(function.Texts(FunctionProto::kNodes));

  // The function's own attrs are held by a node that nothing uses.
  std::vector<absl::string_view> names = function.Texts(FunctionProto::kAttrNames);
  const std::vector<absl::string_view> defaults = function.Texts(FunctionProto::kAttrDefaults);
  if (!names.empty() || !defaults.empty()) {
    Pending holder{.id = out_.Add(kAttrsOfFunction, kAttrsOfFunction)};
    std::ranges::sort(names);
    out_.Set(holder.id, "(names)", std::vector<std::string>(names.begin(), names.end()));
    for (const absl::string_view attr : defaults) AddAttr(Fields(attr), holder);
    pending_.push_back(std::move(holder));
  }
  Connect();
  for (const absl::string_view name : function.Texts(FunctionProto::kOutputs))
    out_.AddResult(name, Resolve(name));
  ExpectNoCycle(out_.graph());
  return std::move(out_).Finish();
}

void GraphReader::Close(Fields& graph) {
  ExpectNoCycle(out_.graph());
  graph.Skip({GraphProto::kName, GraphProto::kDoc, GraphProto::kValueInfo, GraphProto::kMetadata});
  other_fields_ += graph.Rest();
}

std::vector<GraphReader::Declared> GraphReader::ReadDeclared(Fields& graph, int number) {
  std::vector<Declared> all;
  for (const absl::string_view encoded : graph.Texts(number)) {
    Fields info(encoded);
    const absl::string_view name = info.Text(ValueInfoProto::kName);
    Ensure(!name.empty(), "an input or an output of a graph has no name");
    all.push_back({name, Within([&] { return Cat("the type of ", Quote(name)); },
                                [&] { return ReadType(info.Child(ValueInfoProto::kType)); })});
    info.Skip({ValueInfoProto::kDoc, ValueInfoProto::kMetadata});
    other_fields_ += all.back().type.other_fields + info.Rest();
  }
  return all;
}

void GraphReader::AddInitializers(Fields& graph) {
  for (const int number : {GraphProto::kInitializers, GraphProto::kSparseInitializers}) {
    for (const absl::string_view encoded : graph.Texts(number)) {
      const NamedFileTensor tensor = number == GraphProto::kInitializers
                                         ? library_.tensors.Read(Fields(encoded))
                                         : library_.tensors.ReadSparse(Fields(encoded));
      Pending node{.id = out_.Add(tensor.name, kInitializerOp)};
      Define(tensor.name, {.node = node.id});
      Within([&] { return Cat("tensor ", Quote(tensor.name)); },
             [&] { AddTensorAttr("value", tensor, node); });
      pending_.push_back(std::move(node));
    }
  }
}

// A node's name need not be unique, as a tensor's must. One that is not is followed by that of the
// node's first output, which leaves no trace of their order.
void GraphReader::AddNodes(const std::vector<absl::string_view>& encoded) {
  std::vector<std::pair<absl::string_view, absl::string_view>> names;
  absl::flat_hash_map<absl::string_view, int> uses;
  for (const absl::string_view bytes : encoded) {
    Fields node =
        Within([&] { return Cat("node number ", names.size()); }, [&] { return Fields(bytes); });
    std::vector<absl::string_view> outputs = node.Texts(NodeProto::kOutputs);
    std::erase(outputs, "");
    const absl::string_view output = outputs.empty() ? "" : outputs[0];
    const absl::string_view name = node.Text(NodeProto::kName);
    ++uses[names.emplace_back(name.empty() ? output : name, output).first];
  }
  for (const Node& node : out_.graph().nodes()) ++uses[node.name];
  for (size_t i = 0; i < encoded.size(); ++i) {
    auto [name, output] = names[i];
    if (uses[name] > 1 && name != output) name = out_.Retain(Cat(name, " (", output, ")"));
    if (name.empty() || out_.graph().Find(name) != kNoNode ||
        native::WithoutRepeatMark(name) != name)
      name = out_.Retain(Cat(name, native::kRepeatMark, i));
    Fields node(encoded[i]);
    Within([&] { return Describe({.name = name, .op = node.Text(NodeProto::kOp)}); },
           [&] { AddNode(node, name); });
  }
}

void GraphReader::AddNode(Fields& node, absl::string_view name) {
  const absl::string_view domain = FullDomain(node.Text(NodeProto::kDomain));
  Ensure(!node.Text(NodeProto::kOp).empty(), "has no op");
  const absl::string_view op = out_.Retain(
      library_.NameOf({domain, node.Text(NodeProto::kOp), node.Text(NodeProto::kOverload)}));
  Pending pending{.id = out_.Add(name, op), .inputs = node.Texts(NodeProto::kInputs)};
  if (domain != kStandardDomain) out_.Set(pending.id, kDomain, std::string(domain));

  std::vector<absl::string_view> outputs = node.Texts(NodeProto::kOutputs);
  Ensure(!pending.inputs.empty() || !outputs.empty(),
         "has neither an input nor an output, which ONNX does not allow");
  // Only for Split does it matter how many outputs are left out at the end.
  while (!outputs.empty() && outputs.back().empty() && op != "Split") outputs.pop_back();
  Dims absent;
  for (int32_t port = 0; port < std::ssize(outputs); ++port) {
    if (outputs[port].empty()) {
      absent.push_back(port);
    } else {
      Define(outputs[port], {pending.id, port});
    }
  }
  if (outputs.size() != 1) out_.Set(pending.id, native::kOutputCount, std::ssize(outputs));
  if (!absent.empty()) out_.Set(pending.id, native::kAbsentOutputs, absent);

  for (const absl::string_view attr : node.Texts(NodeProto::kAttrs)) AddAttr(Fields(attr), pending);
  node.Skip({NodeProto::kName, NodeProto::kDoc, NodeProto::kMetadata});
  pending.other_fields += node.Rest();
  pending_.push_back(std::move(pending));
}

void GraphReader::AddAttr(Fields attr, Pending& node) {
  absl::string_view name = attr.Text(Attribute::kName);
  Ensure(!name.empty() && !absl::StrContains(name, '('), "an attr cannot be named ", Quote(name));
  const int field = ValueField(attr);
  const bool is_constant = out_.graph().node(node.id).op == "Constant";
  Within([&] { return Cat("attr ", Quote(name)); },
         [&] {
           if (const absl::string_view outer = attr.Text(Attribute::kReference); !outer.empty()) {
             proto::AttrValue value;
             value.set_placeholder(Printable(outer));
             out_.Set(node.id, {.name = name, .encoded = out_.Retain(SerializeBinary(value))});
           } else if (const std::optional<AttrData> value = PlainValue(attr, field)) {
             const Tensor tensor = is_constant ? TensorOfConstant(name, *value) : Tensor();
             out_.Set(node.id, tensor.is_null() ? name : "value",
                      tensor.is_null() ? *value : AttrData(tensor));
           } else if (field == Attribute::kTensor) {
             AddTensorAttr(name, library_.tensors.Read(attr.Child(field)), node);
           } else if (field == Attribute::kSparseTensor) {
             AddTensorAttr(is_constant ? "value" : name,
                           library_.tensors.ReadSparse(attr.Child(field)), node);
           } else if (field == Attribute::kGraph) {
             out_.Set(node.id, name, AddSubgraph(attr.Child(field), name, node));
           } else if (field == Attribute::kType) {
             const ValueType type = ReadType(attr.Child(field));
             out_.Set(node.id, name, type.text);
             node.other_fields += type.other_fields;
           } else {
             AddListAttr(name, field, attr.Texts(field), node);
           }
         });
  attr.Skip({Attribute::kDoc});
  if (const std::string rest = attr.Rest(); !rest.empty())
    out_.Set(node.id, Cat(name, " (other fields)"), rest);
}

// No standard op has a list of tensors, graphs or types. Each entry becomes an attr of its own.
void GraphReader::AddListAttr(absl::string_view name, int field,
                              const std::vector<absl::string_view>& entries, Pending& node) {
  out_.Set(node.id, Cat(name, " (entries)"), std::ssize(entries));
  for (size_t i = 0; i < entries.size(); ++i) {
    const absl::string_view entry = out_.Retain(Cat(name, " (", i, ")"));
    if (field == Attribute::kTensors) {
      AddTensorAttr(entry, library_.tensors.Read(Fields(entries[i])), node);
    } else if (field == Attribute::kSparseTensors) {
      AddTensorAttr(entry, library_.tensors.ReadSparse(Fields(entries[i])), node);
    } else if (field == Attribute::kGraphs) {
      out_.Set(node.id, entry, AddSubgraph(Fields(entries[i]), entry, node));
    } else {
      out_.Set(node.id, entry, std::string(entries[i]));
    }
  }
}

void GraphReader::AddTensorAttr(absl::string_view name, const NamedFileTensor& tensor,
                                Pending& node) {
  out_.SetTensor(node.id, name, tensor.value);
  node.other_fields += tensor.other_fields;
}

FunctionName GraphReader::AddSubgraph(Fields graph, absl::string_view attr, Pending& node) {
  // Only the nearest scopes, so that names do not grow with the square of the depth.
  const std::string own = Cat(out_.graph().node(node.id).name, "/", attr);
  const std::string name = library_.FreeFunctionName(scope_.size() < 256 ? scope_ + own : own);
  GraphReader reader(library_, name + "/", depth_ + 1);
  Graph body = reader.ReadSubgraph(std::move(graph));
  library_.functions.push_back(native::MakeFunction(name, std::move(body)));
  node.captures[attr] = reader.captures();
  node.other_fields += reader.other_fields();
  return {.name = name};
}

void GraphReader::Define(absl::string_view name, Endpoint value) {
  Ensure(!name.empty(), "a tensor has no name");
  if (!values_.emplace(name, value).second) Reject("the tensor ", Quote(name), " is defined twice");
  out_.NameTensor(value, name);
}

// They come in the order in which a walk from the results meets them, which depends neither on
// names nor on the order of the nodes. Those of unused nodes follow by name.
void GraphReader::Capture(const std::vector<absl::string_view>& results) {
  std::vector<std::vector<absl::string_view>> sources(out_.graph().size());
  std::vector<absl::string_view> stack;
  for (const Pending& node : pending_) {
    sources[node.id] = node.inputs;
    for (const auto& [attr, names] : node.captures)
      std::ranges::copy(names, std::back_inserter(sources[node.id]));
    std::ranges::copy_if(sources[node.id], std::back_inserter(stack),
                         [&](absl::string_view name) { return !values_.contains(name); });
  }
  std::ranges::sort(stack, std::greater{});
  stack.insert(stack.end(), results.rbegin(), results.rend());
  while (!stack.empty()) {
    const absl::string_view name = stack.back();
    stack.pop_back();
    if (name.empty()) continue;
    if (const auto found = values_.find(name); found == values_.end()) {
      Define(name, {.node = out_.AddArgument(name)});
      captures_.push_back(name);
    } else if (found->second.node < std::ssize(sources)) {
      const std::vector<absl::string_view> next = std::exchange(sources[found->second.node], {});
      stack.insert(stack.end(), next.rbegin(), next.rend());
    }
  }
}

Endpoint GraphReader::Resolve(absl::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) Reject("needs the tensor ", Quote(name), ", which nothing defines");
  return found->second;
}

void GraphReader::Connect() {
  for (Pending& node : pending_) {
    Dims counts;
    for (const auto& [attr, names] : node.captures) {
      counts.push_back(std::ssize(names));
      std::ranges::copy(names, std::back_inserter(node.inputs));
    }
    if (!counts.empty()) out_.Set(node.id, kCaptures, counts);
    std::vector<Endpoint> inputs;
    Within([&] { return Describe(out_.graph().node(node.id)); },
           [&] {
             for (const absl::string_view name : node.inputs)
               inputs.push_back(name.empty() ? Endpoint() : Resolve(name));
           });
    out_.SetInputs(node.id, std::move(inputs));
    if (!node.other_fields.empty())
      out_.graph().node(node.id).other_fields = out_.Retain(std::move(node.other_fields));
  }
}

}  // namespace graphkit::onnx
// NOLINTEND(misc-no-recursion)
