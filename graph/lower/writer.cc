#include "graphkit/graph/lower/writer.h"

#include <algorithm>
#include <numeric>

#include "graphkit/graph/model/topology.h"
#include "graphkit/graph/ops/core/bind.h"
#include "graphkit/graph/ops/registry.h"

// NOLINTBEGIN(misc-no-recursion): the depth is limited.
namespace graphkit::lower {
namespace {

constexpr size_t kDeepestBody = 200;
constexpr int64_t kMostNodes = 2'000'000;

Wires OutputsOf(NodeId id, int64_t count) {
  Wires wires;
  for (int32_t port = 0; port < count; ++port) wires.push_back({id, port});
  return wires;
}

// The runtime of TensorFlow Lite keeps to the file's order, and ONNX asks for no particular one.
std::vector<NodeId> InOrder(const Graph& graph) {
  std::vector<NodeId> all(graph.size());
  std::iota(all.begin(), all.end(), 0);
  return DependencyOrder(graph, all);
}

}  // namespace

Writer::Writer(Library& library, absl::string_view name)
    : library_(library),
      out_(std::make_shared<const Model>(library.native)),
      name_(out_.Retain(std::string(name))) {}

Graph Writer::WriteMain(Library& library) {
  const Graph& graph = library.native.meta_graphs()[0].graph();
  Writer writer(library, "");
  std::vector<Wires> values = writer.Walk(graph, {}, "");
  library.translator.FinishMain(writer, values);
  for (const auto& [tensor, name] : graph.own_names())
    writer.out_.NameTensor(values[tensor.node].at(tensor.port), name);
  // A node's name stands for its first output, and not for the first of the nodes that it became.
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!values[id].empty()) writer.out_.NameTensor(values[id][0], graph.node(id).name);
  }
  return std::move(writer.out_).Finish();
}

DType Writer::dtype(Endpoint wire) const {
  const bool is_known = wire.node != kNoNode && wire.port < std::ssize(dtypes_[wire.node]);
  return is_known ? dtypes_[wire.node][wire.port] : DType::kInvalid;
}

DTypeList Writer::dtypes(const Wires& wires) const {
  DTypeList list;
  for (const Endpoint wire : wires) list.push_back(dtype(wire));
  return list;
}

NodeId Writer::AddNode(absl::string_view op, const Wires& inputs, const AttrList& attrs,
                       absl::Span<const Attr> kept) {
  if (++library_.nodes > kMostNodes) {
    Throw(absl::ResourceExhaustedError(
        Cat("with its functions inlined, it has over ", Plural(kMostNodes, "node"))));
  }
  const NodeId id = out_.Add(name_, out_.Retain(std::string(op)));
  dtypes_.emplace_back();
  out_.SetInputs(id, inputs);
  node(id).controls.assign(awaited_.begin(), awaited_.end());
  for (const auto& [name, value] : attrs) out_.Set(id, name, value);
  for (const Attr& attr : kept) {
    if (out_.Peek(id, attr.name).empty())
      out_.Set(id, {out_.Retain(std::string(attr.name)), attr.encoded, attr.elements});
  }
  out_.Seal(id);
  return id;
}

// A call that cannot be bound here is left for the run that needs it, which tells all that is
// wrong.
Wires Writer::AddAll(absl::string_view op, const Wires& inputs, const AttrList& attrs,
                     absl::Span<const Attr> kept) {
  Ensure(std::ranges::count(inputs, kNoNode, &Endpoint::node) == 0, "an input is missing");
  const NodeId id = AddNode(op, inputs, attrs, kept);
  const proto::OpDef* signature = FindSignature(op);
  if (signature == nullptr) return OutputsOf(id, 1);
  const absl::StatusOr<Call> call = Bind(*signature, out_.graph(), node(id), dtypes(inputs));
  if (!call.ok()) return OutputsOf(id, 1);
  dtypes_[id].assign(call->output_dtypes.begin(), call->output_dtypes.end());
  return OutputsOf(id, std::max<int64_t>(std::ssize(dtypes_[id]), 1));
}

Endpoint Writer::Constant(const Tensor& value) {
  return Add("Const", {}, {{"dtype", value.dtype()}, {"value", value}});
}

Endpoint Writer::StoredConstant(const Graph& graph, const Node& node) {
  if (const std::optional<DType> packed = TypeAttr(node, Cat("value", native::kPackedDType)))
    Refuse(*packed);
  const DType dtype = Take(TensorAttr(graph, node, "value")).spec.dtype;
  const NodeId id = AddNode("Const", {}, {{"dtype", dtype}}, {node.FindAttr("value"), 1});
  dtypes_[id] = {dtype};
  return {.node = id};
}

Wires Writer::AddNative(absl::string_view op, const Wires& inputs, int64_t outputs, AttrList attrs,
                        absl::Span<const Attr> kept) {
  attrs.emplace_back(native::kOutputCount, outputs);
  const NodeId id = AddNode(Cat(library_.translator.prefix(), op), inputs, attrs, kept);
  const proto::OpDef* signature = FindSignature(node(id).op);
  const DTypeList given = dtypes({node(id).inputs.begin(), node(id).inputs.end()});
  if (signature != nullptr) {
    const Call call = Take(Bind(*signature, out_.graph(), node(id), given));
    dtypes_[id].assign(call.output_dtypes.begin(), call.output_dtypes.end());
  }
  for (const DTypeList& list : {given, dtypes_[id]}) {
    for (const DType dtype : list) {
      if (signature != nullptr && dtype != DType::kInvalid && SizeOf(dtype) == 0)
        Refuse(dtype == DType::kVariant ? "a value that is no tensor" : ToString(dtype));
    }
  }
  return OutputsOf(id, outputs);
}

Wires Writer::TranslateNode(const Graph& graph, const Node& node, const Wires& inputs) {
  if (node.op == native::kInputOp) {
    return {
        Add("Placeholder", {},
            {{"dtype", RequiredAttr<DType>(graph, node, "dtype")},
             {"shape", library_.translator.Accepted(RequiredAttr<Shape>(graph, node, "shape"))}})};
  }
  const int64_t count = native::OutputCountOf(graph, node);
  const absl::string_view name = name_;
  const std::vector<NodeId> awaited = awaited_;
  const size_t depth = library_.open.size();
  absl::StatusOr<Wires> outputs =
      Attempt([&] { return library_.translator.Translate(*this, graph, node, inputs); });
  if (absl::IsResourceExhausted(outputs.status())) Throw(outputs.status());
  if (outputs.ok() && std::ssize(*outputs) >= count) return *std::move(outputs);

  name_ = name;
  awaited_ = awaited;
  library_.open.resize(depth);
  const std::string why = outputs.ok() ? Cat("it cannot have ", Plural(count, "output"))
                                       : std::string(outputs.status().message());
  return OutputsOf(
      AddNode(Cat(library_.translator.prefix(), node.op, " (", why, ")"), inputs, {}, {}),
      std::max<int64_t>(count, 1));
}

std::vector<Wires> Writer::Walk(const Graph& graph, const Wires& arguments,
                                absl::string_view scope) {
  Ensure(std::ranges::count(library_.open, &graph) == 0, "a subgraph or a function runs itself");
  library_.open.push_back(&graph);
  Ensure(library_.open.size() <= kDeepestBody, "subgraphs and functions nest over ", kDeepestBody,
         " deep");
  std::vector<Wires> values(graph.size());
  size_t count = 0;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph.node(id).role != Node::Role::kArgument) continue;
    values[id] = {count < arguments.size() ? arguments[count] : Endpoint()};
    ++count;
  }
  Ensure(count >= arguments.size(), "its body takes ", Plural(static_cast<int64_t>(count), "input"),
         ", not ", arguments.size());

  const absl::string_view outer_name = name_;
  const std::vector<NodeId> outer_awaited = awaited_;
  std::vector<NodeId> last(graph.size(), kNoNode);  // Of the nodes that each one became.
  for (const NodeId id : InOrder(graph)) {
    const Node& node = graph.node(id);
    if (node.role == Node::Role::kArgument) continue;
    Wires inputs = native::InputsByPosition(graph, node);
    for (Endpoint& input : inputs) {
      if (input.node != kNoNode) input = values[input.node].at(input.port);
    }
    if (node.role == Node::Role::kResult) {
      values[id] = std::move(inputs);
      continue;
    }
    name_ = scope.empty() ? node.name : out_.Retain(Cat(scope, node.name));
    awaited_ = outer_awaited;
    for (const NodeId control : node.controls) awaited_.push_back(last[control]);
    values[id] = TranslateNode(graph, node, inputs);
    last[id] = out_.graph().size() - 1;
  }
  name_ = outer_name;
  awaited_ = outer_awaited;
  library_.open.pop_back();
  return values;
}

Wires Writer::Inline(const Graph& body, const Wires& arguments, absl::string_view scope) {
  // A body without nodes takes time too.
  library_.nodes += body.size();
  const std::vector<Wires> values = Walk(body, arguments, scope);
  Wires results;
  for (NodeId id = 0; id < body.size(); ++id) {
    if (body.node(id).role != Node::Role::kResult) continue;
    Ensure(values[id].at(0).node != kNoNode, "an input of its body is missing");
    results.push_back(values[id][0]);
  }
  return results;
}

Writer::Written Writer::AddFunction(absl::string_view name, const DTypeList& arguments,
                                    absl::FunctionRef<Wires(Writer&, const Wires&)> write) {
  Writer body(library_, name_);
  Wires wires;
  for (const DType dtype : arguments) {
    const NodeId id = body.out_.AddArgument(body.out_.Retain(Cat("(argument ", wires.size(), ")")));
    body.out_.Set(id, "T", dtype);
    body.dtypes_.push_back({dtype});
    wires.push_back({.node = id});
  }
  const Wires results = write(body, wires);
  Written written{.name = {.name = std::string(name)}, .results = body.dtypes(results)};
  for (size_t i = 0; i < results.size(); ++i)
    body.out_.Set(body.out_.AddResult("(result)", results[i]), "T", written.results[i]);

  // A node whose op is a function's name would be taken for a call.
  std::string& own = written.name.name;
  while (FindSignature(own) != nullptr || !library_.function_names.insert(own).second)
    own += Cat(native::kRepeatMark, library_.function_names.size());
  library_.functions.push_back(native::MakeFunction(own, std::move(body.out_).Finish()));
  return written;
}

Tensor UnpackedValue(const Graph& graph, const Node& node) {
  const DType dtype = TypeAttr(node, Cat("value", native::kPackedDType)).value_or(DType::kInvalid);
  const int64_t bits = native::BitsOf(dtype);
  if (bits != 2 && bits != 4) return {};
  const bool is_signed = ToString(dtype).starts_with("int");
  const auto packed = RequiredAttr<Tensor>(graph, node, "value");
  const Tensor all =
      Take(Tensor::Allocate(is_signed ? DType::kInt8 : DType::kUInt8,
                            RequiredAttr<Shape>(graph, node, Cat("value", native::kPackedShape))));
  const int half = 1 << (bits - 1);
  for (int64_t i = 0; i < all.size(); ++i) {
    const int field =
        static_cast<int>(packed.bytes()[i * bits / 8]) >> (i * bits % 8) & (2 * half - 1);
    all.mutable_bytes()[i] = static_cast<std::byte>(is_signed ? (field ^ half) - half : field);
  }
  return all;
}

}  // namespace graphkit::lower
// NOLINTEND(misc-no-recursion)
