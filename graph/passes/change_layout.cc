#include "graphkit/graph/passes/change_layout.h"

#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/flip_layout.h"
#include "graphkit/graph/passes/functions.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

// The nodes that the model names from outside its graph.
std::vector<NodeId> NamedNodes(const MetaGraph& meta) {
  std::vector<std::string> names;
  for (const auto& [key, signature] : meta.signatures()) {
    for (const auto* tensors : {&signature.inputs, &signature.outputs}) {
      for (const auto& [name, tensor] : *tensors) names.push_back(tensor.name);
    }
  }
  for (const auto& [key, collection] : meta.header().collection_def())
    names.insert(names.end(), collection.node_list().value().begin(),
                 collection.node_list().value().end());
  std::vector<NodeId> ids;
  for (const std::string& name : names) {
    if (const NodeId id = meta.graph().Find(SplitTensorName(name).first); id != kNoNode)
      ids.push_back(id);
  }
  return ids;
}

absl::StatusOr<std::string> Rewrite(const MetaGraph& meta, ModelKind kind, bool to_channels_first) {
  const auto find_signature = [&](absl::string_view op) {
    return meta.FindOpSignature(op) ? meta.FindOpSignature(op) : FindSignature(op);
  };
  ShapeInference inference(meta);
  Graph graph = meta.graph();
  FlipLayout(inference, to_channels_first, NamedNodes(meta), graph);
  std::string graph_def = EncodeNodes(graph, NodesWithRole(graph, Node::Role::kOp));
  for (Function function : meta.functions()) {
    FlipLayout(inference, to_channels_first, {}, function.body);
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string encoded, EncodeFunction(function, find_signature));
    graph_def += encoded;
  }
  proto::MetaGraphDef header = meta.header();
  if (header.graph_def().library().ByteSizeLong() == 0) header.mutable_graph_def()->clear_library();
  graph_def += SerializeBinary(header.graph_def());
  if (kind == ModelKind::kGraphDef) return graph_def;
  header.clear_graph_def();
  return EncodeMetaGraph(header, graph_def);
}

}  // namespace

absl::StatusOr<Model> ChangeLayout(const Model& model, Layout layout) {
  GRAPHKIT_REQUIRE(layout == Layout::kNHWC || layout == Layout::kNCHW,
                   "a model's layout can be NHWC or NCHW, not ", layout);
  GRAPHKIT_REQUIRE(model.kind() != ModelKind::kCheckpoint, model.name(),
                   ": a checkpoint has no layout");
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingSkipped(model));
  std::string encoded;
  if (model.kind() == ModelKind::kSavedModel) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        const SplitFields fields,
        SplitMessage({model.binary()}, proto::SavedModel::kMetaGraphsFieldNumber));
    encoded = fields.rest;
  }
  for (const MetaGraph& meta : model.meta_graphs()) {
    GRAPHKIT_ASSIGN_OR_RETURN(const std::string part,
                              Rewrite(meta, model.kind(), layout == Layout::kNCHW), model.name());
    encoded += model.kind() == ModelKind::kSavedModel
                   ? DelimitedField(proto::SavedModel::kMetaGraphsFieldNumber, part)
                   : part;
  }
  return model.WithBinary(Bytes::Own(std::move(encoded)));
}

}  // namespace graphkit
