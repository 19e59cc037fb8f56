#include "graphkit/graph/formats/tensorflow/encode.h"

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

using proto::NodeDef;
using Role = Node::Role;

// Appends a field that holds the node. Sizes come first, so that a weight is copied once.
void AppendNode(int field, const Graph& graph, const Node& node,
                absl::Span<const std::string> inputs, std::string& out) {
  std::string head = DelimitedField(NodeDef::kNameFieldNumber, node.name) +
                     DelimitedField(NodeDef::kOpFieldNumber, node.op);
  for (const std::string& input : inputs) head += DelimitedField(NodeDef::kInputFieldNumber, input);
  for (const NodeId control : node.controls)
    head += DelimitedField(NodeDef::kInputFieldNumber, Cat("^", graph.node(control).name));
  if (!node.device.empty()) head += DelimitedField(NodeDef::kDeviceFieldNumber, node.device);

  std::vector<std::string> attr_heads;
  size_t size = head.size() + node.other_fields.size();
  for (const Attr& attr : node.attrs) {
    const std::string entry = DelimitedField(1, attr.name) + FieldHeader(2, attr.encoded.size());
    attr_heads.push_back(
        FieldHeader(NodeDef::kAttrFieldNumber, entry.size() + attr.encoded.size()) + entry);
    size += attr_heads.back().size() + attr.encoded.size();
  }
  out += FieldHeader(field, size) + head;
  for (size_t i = 0; i < attr_heads.size(); ++i)
    out.append(attr_heads[i]).append(node.attrs[i].encoded.data(), node.attrs[i].encoded.size());
  out.append(node.other_fields.data(), node.other_fields.size());
}

// "argument", or "node:output:0".
absl::StatusOr<std::string> NameInBody(const Graph& body, Endpoint tensor,
                                       SignatureFinder find_signature) {
  const Node& node = body.node(tensor.node);
  if (node.role == Role::kArgument) return std::string(node.name);
  if (tensor.port < 0) return body.TensorName(tensor);
  const proto::OpDef* signature = find_signature(node.op);
  GRAPHKIT_REQUIRE(signature != nullptr, Describe(node), ": the op is unknown");
  // The last output that starts at or before the port.
  for (int i = signature->output_arg_size() - 1; i >= 0; --i) {
    const std::string& output = signature->output_arg(i).name();
    const std::optional<int32_t> start = OutputPort(*signature, node, output, 0);
    if (start && *start <= tensor.port)
      return Cat(node.name, ":", output, ":", tensor.port - *start);
  }
  return Invalid(Describe(node), ": has no output ", tensor.port);
}

void Declare(const Node& node, proto::OpDef::ArgDef& arg) {
  arg.set_name(std::string(node.name));
  arg.set_type(static_cast<proto::DataType>(TypeAttr(node, "T").value_or(DType::kInvalid)));
}

absl::StatusOr<std::string> EncodeBody(proto::FunctionDef header, const Graph& body,
                                       SignatureFinder find_signature) {
  for (const Node& node : body.nodes()) {
    if (node.role == Role::kControlResult) {
      (*header.mutable_control_ret())[std::string(node.name)] =
          std::string(body.node(node.controls[0]).name);
    }
    if (node.role != Role::kResult || node.inputs.empty()) continue;
    GRAPHKIT_ASSIGN_OR_RETURN((*header.mutable_ret())[std::string(node.name)],
                              NameInBody(body, node.inputs[0], find_signature), "function ",
                              Quote(header.signature().name()));
  }
  std::string function = SerializeBinary(header);
  for (const Node& node : body.nodes()) {
    if (node.role != Role::kOp) continue;
    std::vector<std::string> inputs;
    for (const Endpoint input : node.inputs) {
      GRAPHKIT_ASSIGN_OR_RETURN(inputs.emplace_back(), NameInBody(body, input, find_signature),
                                "function ", Quote(header.signature().name()));
    }
    AppendNode(proto::FunctionDef::kNodeDefFieldNumber, body, node, inputs, function);
  }
  return DelimitedField(proto::GraphDef::kLibraryFieldNumber,
                        DelimitedField(proto::FunctionDefLibrary::kFunctionFieldNumber, function));
}

// A GraphDef if `kind` says so, and else a MetaGraphDef.
absl::StatusOr<std::string> EncodeEdited(const MetaGraph& meta, ModelKind kind,
                                         const MetaGraphEdit& edit, SignatureFinder other_ops) {
  Graph graph = meta.graph();
  std::vector<Function> functions = meta.functions();
  proto::MetaGraphDef header = meta.header();
  edit(meta, graph, functions, header);

  std::vector<NodeId> ops;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (graph.node(id).role == Role::kOp) ops.push_back(id);
  }
  std::string graph_def = EncodeNodes(graph, ops);
  const auto find_signature = [&](absl::string_view op) {
    const proto::OpDef* signature = meta.FindOpSignature(op);
    return signature != nullptr ? signature : other_ops(op);
  };
  for (const Function& function : functions) {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string encoded, EncodeFunction(function, find_signature));
    graph_def += encoded;
  }
  if (header.graph_def().library().ByteSizeLong() == 0) header.mutable_graph_def()->clear_library();
  graph_def += SerializeBinary(header.graph_def());
  if (kind == ModelKind::kGraphDef) return graph_def;
  header.clear_graph_def();
  return EncodeMetaGraph(std::move(header), graph_def);
}

}  // namespace

std::string EncodeNodes(const Graph& graph, absl::Span<const NodeId> nodes) {
  std::string out;
  std::vector<std::string> inputs;
  for (const NodeId id : nodes) {
    inputs.clear();
    for (const Endpoint input : graph.node(id).inputs)
      inputs.push_back(graph.TensorName(input, /*terse=*/true));
    AppendNode(proto::GraphDef::kNodeFieldNumber, graph, graph.node(id), inputs, out);
  }
  return out;
}

absl::StatusOr<std::string> EncodeFunction(absl::string_view name, const Graph& body,
                                           SignatureFinder find_signature) {
  proto::FunctionDef header;
  proto::OpDef& signature = *header.mutable_signature();
  signature.set_name(std::string(name));
  for (const Node& node : body.nodes()) {
    if (node.role == Role::kOp) {
      const proto::OpDef* op = find_signature(node.op);
      if (op != nullptr && op->is_stateful()) signature.set_is_stateful(true);
    } else if (node.role == Role::kArgument) {
      Declare(node, *signature.add_input_arg());
    } else if (node.role == Role::kResult) {
      Declare(node, *signature.add_output_arg());
    } else if (node.role == Role::kControlResult) {
      signature.add_control_output(std::string(node.name));
    }
  }
  return EncodeBody(std::move(header), body, find_signature);
}

absl::StatusOr<std::string> EncodeFunction(const Function& function,
                                           SignatureFinder find_signature) {
  return EncodeBody(*function.header, function.body, find_signature);
}

// In the order of the fields' numbers, by which the kind of a file is told.
std::string EncodeMetaGraph(proto::MetaGraphDef header, absl::string_view graph_def) {
  std::string encoded;
  if (header.has_meta_info_def())
    encoded = DelimitedField(proto::MetaGraphDef::kMetaInfoDefFieldNumber,
                             SerializeBinary(header.meta_info_def()));
  header.clear_meta_info_def();
  encoded += FieldHeader(proto::MetaGraphDef::kGraphDefFieldNumber, graph_def.size());
  encoded.append(graph_def.data(), graph_def.size());
  return encoded += SerializeBinary(header);
}

absl::StatusOr<Model> RewriteModel(const Model& model, const MetaGraphEdit& edit,
                                   SignatureFinder other_ops) {
  const bool is_saved_model = model.kind() == ModelKind::kSavedModel;
  constexpr int kField = proto::SavedModel::kMetaGraphsFieldNumber;
  std::string encoded;
  if (is_saved_model) {
    GRAPHKIT_ASSIGN_OR_RETURN(const SplitFields fields, SplitMessage({model.binary()}, kField));
    encoded = fields.rest;
  }
  for (const MetaGraph& meta : model.meta_graphs()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string part,
                              EncodeEdited(meta, model.kind(), edit, other_ops), model.name());
    if (is_saved_model) encoded += FieldHeader(kField, part.size());
    encoded += part;
  }
  return model.WithBinary(Bytes::Own(std::move(encoded)));
}

std::string EncodeProducerVersion(int producer) {
  proto::GraphDef graph;
  graph.mutable_versions()->set_producer(producer);
  return SerializeBinary(graph);
}

}  // namespace graphkit
