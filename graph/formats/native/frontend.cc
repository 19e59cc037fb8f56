#include "graphkit/graph/formats/native/frontend.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "graphkit/graph/formats/native/assembler.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/model/summary.h"
#include "graphkit/graph/model/topology.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/kernels/base/throwing.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::native {
namespace {

const proto::CollectionDef& CollectionOf(const MetaGraph& meta, absl::string_view key) {
  const auto found = meta.header().collection_def().find(std::string(key));
  return found != meta.header().collection_def().end() ? found->second
                                                       : proto::CollectionDef::default_instance();
}

// Of the main graph, in their order and as a signature declares them.
std::vector<NamedTensor> ListedTensors(const MetaGraph& meta, absl::string_view key) {
  std::map<std::string, Spec> specs;
  for (const auto& [name, signature] : meta.signatures()) {
    for (const auto& [label, tensor] : key == kInputOrder ? signature.inputs : signature.outputs)
      specs.emplace(tensor.name, tensor.spec);
  }
  std::vector<NamedTensor> tensors;
  for (const std::string& name : CollectionOf(meta, key).node_list().value()) {
    const auto found = specs.find(name);
    tensors.push_back(
        {name, found != specs.end() ? found->second : Spec{.shape = Shape::UnknownRank()}});
  }
  return tensors;
}

// `graph` with only the nodes that `roots` need, and those that are there for their effect.
Graph Needed(Graph graph, std::vector<NodeId> roots) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph.node(id);
    if (OutputCountOf(graph, node) == 0 || !node.controls.empty()) roots.push_back(id);
  }
  std::vector<bool> is_needed(graph.size(), false);
  for (const NodeId id : DependencyOrder(graph, roots)) is_needed[id] = true;
  for (NodeId id = 0; id < graph.size(); ++id) {
    if (!is_needed[id])
      graph.node(id) = {.name = graph.node(id).name, .role = Node::Role::kMissing};
  }
  return graph;
}

}  // namespace

absl::Status NativeFrontend::Read(ModelParts& model, const LoadOptions& /*options*/) const {
  GRAPHKIT_ASSIGN_OR_RETURN(Contents contents, Attempt([&] { return ReadContents(model); }),
                            model.name);
  std::ranges::sort(contents.functions, {}, &Function::name);
  model.meta_graphs = {MakeMetaGraph(std::move(contents.graph), std::move(contents.functions),
                                     std::move(contents.header))};
  return absl::OkStatus();
}

absl::StatusOr<std::string> NativeFrontend::Write(const Model& model, Encoding encoding) const {
  GRAPHKIT_REQUIRE(encoding == Encoding::kBinary, model.name(), ": ", model.kind(),
                   " has no text form that graphkit reads; `graphdiff canon` prints the model");
  GRAPHKIT_REQUIRE(internal::Storage::PartsOf(model).data_files.empty(), model.name(),
                   ": a copy would lack the external data");
  return std::string(model.binary());
}

absl::Status NativeFrontend::ExpectNoDataAt(const std::filesystem::path& path,
                                            const Model& model) const {
  for (const std::filesystem::path& file : internal::Storage::PartsOf(model).data_files) {
    std::error_code ignored;
    GRAPHKIT_REQUIRE(!std::filesystem::equivalent(path, file, ignored), DisplayName(path),
                     ": is the external data of ", model.name(), "; write somewhere else");
  }
  return absl::OkStatus();
}

std::vector<NamedTensor> NativeFrontend::Inputs(const MetaGraph& meta) const {
  std::vector<NamedTensor> inputs;
  for (NodeId id = 0; id < meta.graph().size(); ++id) {
    const Node& node = meta.graph().node(id);
    if (node.op != kInputOp) continue;
    inputs.push_back({meta.graph().TensorName({.node = id}),
                      {TypeAttr(node, "dtype").value_or(DType::kInvalid),
                       ShapeAttr(node, "shape").value_or(Shape::UnknownRank())}});
  }
  std::ranges::sort(inputs, {}, &NamedTensor::name);
  return inputs;
}

bool NativeFrontend::CanBeOutput(const MetaGraph& meta, const Node& node) const {
  return OutputCountOf(meta.graph(), node) > 0;
}

std::vector<const Function*> NativeFrontend::BodiesOf(const MetaGraph& meta, const Graph& graph,
                                                      const Node& node) const {
  std::vector<const Function*> functions = {meta.FindFunction(node.op)};
  for (const char* attr :
       {"then_branch", "else_branch", "body", "then_subgraph_index", "else_subgraph_index",
        "body_subgraph_index", "decomposition_subgraph_index"}) {
    if (const auto function = AttrAs<FunctionName>(graph, node, attr))
      functions.push_back(meta.FindFunction(function->name));
  }
  std::erase(functions, nullptr);
  return functions;
}

absl::StatusOr<Model> NativeFrontend::Serve(const Model& model, const ServeOptions& options) const {
  const MetaGraph& meta = model.meta_graphs()[0];
  auto header = std::make_shared<proto::MetaGraphDef>(meta.header());
  if (!options.signature.empty())
    GRAPHKIT_RETURN_IF_ERROR(meta.FindSignature(options.signature).status(), model.name());
  std::vector<NodeId> roots;
  for (const auto& [key, signature] : meta.signatures()) {
    if (!options.signature.empty() && key != options.signature) {
      header->mutable_signature_def()->erase(key);
      continue;
    }
    for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
      for (const auto& [name, tensor] : *tensors)
        roots.push_back(meta.graph().LocateTensor(tensor.name).node);
    }
  }
  ModelParts parts{.name = model.name(), .format = {.kind = model.kind()}};
  parts.meta_graphs = {
      MakeMetaGraph(Needed(meta.graph(), std::move(roots)), meta.functions(), std::move(header))};
  return internal::Storage::ModelOf(std::move(parts));
}

void NativeFrontend::AddToSummary(const MetaGraph& meta, Summary& summary) const {
  const Graph& graph = meta.graph();
  summary.producer = meta.header().meta_info_def().meta_graph_version();
  for (const auto& [key, collection] : meta.header().collection_def()) {
    if (absl::string_view name = key; absl::ConsumePrefix(&name, kOpsetPrefix)) {
      summary.opsets[std::string(name)] = collection.int64_list().value(0);
    } else if (absl::ConsumePrefix(&name, kMetadataPrefix)) {
      summary.metadata[std::string(name)] = std::ssize(collection.bytes_list().value(0));
    }
  }
  if (const auto& ends = CollectionOf(meta, kSubgraphEnds).int64_list().value(); !ends.empty()) {
    summary.ops.clear();
    for (const Node& node : graph.nodes().first(ends[0])) ++summary.ops[std::string(node.op)];
  }
  summary.inputs = ListedTensors(meta, kInputOrder);
  summary.outputs.clear();
  for (const NamedTensor& output : ListedTensors(meta, kOutputOrder)) {
    const Node& node = graph.node(graph.LocateTensor(output.name).node);
    summary.outputs.push_back({output.name, std::string(node.op), output.spec});
  }
}

void DeclareTensor(proto::MetaGraphDef& header, absl::string_view signature, bool is_input,
                   absl::string_view key, const NamedTensor& tensor) {
  proto::SignatureDef& def = (*header.mutable_signature_def())[std::string(signature)];
  proto::TensorInfo& info =
      (*(is_input ? def.mutable_inputs() : def.mutable_outputs()))[std::string(key)];
  Ensure(info.name().empty() || info.name() == tensor.name, "signature ", Quote(signature),
         " has the key ", Quote(key), " twice");
  info.Clear();
  info.set_name(tensor.name);
  info.set_dtype(static_cast<proto::DataType>(tensor.spec.dtype));
  WriteShape(tensor.spec.shape, *info.mutable_tensor_shape());
}

void ListTensor(proto::MetaGraphDef& header, bool is_input, absl::string_view tensor) {
  (*header.mutable_collection_def())[std::string(is_input ? kInputOrder : kOutputOrder)]
      .mutable_node_list()
      ->add_value(std::string(tensor));
}

}  // namespace graphkit::native
