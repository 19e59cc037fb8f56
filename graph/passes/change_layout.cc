#include "graphkit/graph/passes/change_layout.h"

#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/flip_layout.h"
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

}  // namespace

absl::StatusOr<Model> ChangeLayout(const Model& model, Layout layout) {
  GRAPHKIT_RETURN_IF_ERROR(internal::ExpectTensorFlow(model, "given another layout"));
  GRAPHKIT_REQUIRE(layout == Layout::kNHWC || layout == Layout::kNCHW,
                   "a model's layout can be NHWC or NCHW, not ", layout);
  GRAPHKIT_REQUIRE(model.kind() != ModelKind::kCheckpoint, model.name(),
                   ": a checkpoint has no layout");
  GRAPHKIT_RETURN_IF_ERROR(ExpectNothingSkipped(model));
  const auto flip = [to_channels_first = layout == Layout::kNCHW](
                        const MetaGraph& meta, Graph& graph, std::vector<Function>& functions,
                        proto::MetaGraphDef& /*header*/) {
    ShapeInference inference(meta);
    FlipLayout(inference, to_channels_first, NamedNodes(meta), graph);
    for (Function& function : functions)
      FlipLayout(inference, to_channels_first, {}, function.body);
  };
  return RewriteModel(model, flip, FindSignature);
}

}  // namespace graphkit
