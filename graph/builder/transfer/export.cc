// From a graph that is being built to a model in memory or on disk.
#include <map>

#include "graphkit/graph/builder/draft/draft.h"
#include "graphkit/graph/builder/graph_builder.h"
#include "graphkit/graph/builder/transfer/save_variables.h"
#include "graphkit/graph/builder/transfer/signatures.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/checkpoint_writer.h"
#include "graphkit/graph/formats/tensorflow/encode.h"
#include "graphkit/graph/formats/tensorflow/functions.h"
#include "graphkit/graph/formats/tensorflow/op_signatures.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

namespace fs = std::filesystem;
using internal::Draft;
using internal::VariableNodes;

// Only the ops that a reader could not know.
void DeclareOps(const Draft& draft, proto::OpList& list) {
  std::map<absl::string_view, const proto::OpDef*> ops;
  for (const Node& node : draft.graph().nodes()) ops.try_emplace(node.op, nullptr);
  for (auto& [name, signature] : ops) signature = FindSignature(name);
  for (const Model& model : draft.imported.models) {
    const MetaGraph& meta = *model.MainGraph().value();
    for (const proto::OpDef& op : meta.header().meta_info_def().stripped_op_list().op()) {
      if (meta.FindFunction(op.name()) == nullptr && ops[op.name()] == nullptr)
        ops[op.name()] = &op;
    }
  }
  for (const auto& [name, signature] : ops) {
    if (signature != nullptr && FindBuiltinSignature(name) == nullptr) *list.add_op() = *signature;
  }
}

// What a loader runs once it has restored the variables, and the files whose paths it feeds then.
void AddInitOp(const Draft& draft, ModelKind kind, Graph& graph, proto::MetaGraphDef& header) {
  const internal::Imported& imported = draft.imported;
  for (const auto& [tensor, filename] : imported.asset_paths) {
    proto::AssetFileDef& asset = *header.add_asset_file_def();
    asset.mutable_tensor_info()->set_name(graph.TensorName(tensor));
    asset.set_filename(filename);
    // In a model without Python objects, tf.saved_model.load() refuses a placeholder here.
    if (IsPlaceholder(graph.node(tensor.node))) {
      ChangeOp(graph, tensor.node, "Const",
               {{"dtype", DType::kString}, {"value", Tensor::Scalar(filename)}});
    }
  }
  if (imported.init_ops.empty() && !imported.has_init_signature) return;
  const NodeId init = AddNode(graph, "init_imported", "NoOp", {});
  graph.node(init).controls.assign(imported.init_ops.begin(), imported.init_ops.end());
  const std::string name(graph.node(init).name);
  if (kind == ModelKind::kSavedModel && !imported.has_init_signature) {
    const std::string key = "saved_model_main_op";
    (*header.mutable_collection_def())[key].mutable_node_list()->add_value(name);
    return;
  }
  const std::string key = internal::kInitSignature;
  proto::TensorInfo& op = (*(*header.mutable_signature_def())[key].mutable_outputs())[key];
  op.set_name(name);
  op.mutable_tensor_shape()->set_unknown_rank(true);
}

proto::MetaGraphDef Describe(const Draft& draft) {
  const Graph& graph = draft.graph();
  proto::MetaGraphDef header;
  proto::MetaGraphDef::MetaInfoDef& info = *header.mutable_meta_info_def();
  for (const std::string& tag : draft.imported.tags) info.add_tags(tag);
  if (info.tags().empty()) info.add_tags("serve");
  DeclareOps(draft, *info.mutable_stripped_op_list());
  if (info.stripped_op_list().op().empty()) info.clear_stripped_op_list();
  for (const auto& [key, signature] : draft.signatures)
    (*header.mutable_signature_def())[key] = ExportSignature(draft, signature);
  for (const auto& [name, tensors] : draft.collections) {
    for (const Endpoint tensor : tensors) {
      (*header.mutable_collection_def())[name].mutable_node_list()->add_value(
          graph.TensorName(tensor, /*terse=*/draft.Find(tensor) == nullptr));
    }
  }
  return header;
}

absl::StatusOr<std::string> Encode(const Draft& draft, ModelKind kind) {
  GRAPHKIT_REQUIRE(kind != ModelKind::kCheckpoint, "a graph is not a checkpoint");
  Graph graph = draft.graph();
  proto::MetaGraphDef header = Describe(draft);
  if (!draft.variables.empty()) {
    const NodeId init = AddNode(graph, "init", "NoOp", {});
    for (const VariableNodes& variable : draft.variables)
      graph.node(init).controls.push_back(variable.initializer);
  }
  if (kind != ModelKind::kGraphDef) {
    AddSaver(draft, graph, header);
    AddInitOp(draft, kind, graph, header);
  }
  std::string encoded = EncodeNodes(graph, NodesWithRole(graph, Node::Role::kOp));
  for (const auto& [name, function] : draft.definitions.functions) encoded += function;
  encoded += EncodeProducerVersion(draft.options.producer_version);
  if (kind == ModelKind::kGraphDef) return encoded;

  encoded = EncodeMetaGraph(std::move(header), encoded);
  if (kind == ModelKind::kMetaGraph) return encoded;

  proto::SavedModel saved;
  saved.set_saved_model_schema_version(1);
  encoded.insert(0, SerializeBinary(saved) +
                        FieldHeader(proto::SavedModel::kMetaGraphsFieldNumber, encoded.size()));
  return encoded;
}

template <typename Message>
absl::StatusOr<Message> EncodeAs(const Draft& draft, ModelKind kind) {
  GRAPHKIT_RETURN_IF_ERROR(draft.first_error);
  GRAPHKIT_ASSIGN_OR_RETURN(const std::string encoded, Encode(draft, kind));
  Message message;
  GRAPHKIT_REQUIRE(ParseBinary(encoded, message),
                   "the graph is too large for a message, or has a name that is not UTF-8");
  return message;
}

}  // namespace

absl::StatusOr<Model> internal::ModelOf(const Draft& draft, ModelKind kind) {
  GRAPHKIT_ASSIGN_OR_RETURN(std::string encoded, Encode(draft, kind));
  const auto kept =
      std::make_shared<std::pair<std::string, std::vector<std::shared_ptr<const void>>>>(
          std::move(encoded), draft.definitions.host_calls);
  GRAPHKIT_ASSIGN_OR_RETURN(Model model,
                            Model::FromBinary(kind, {.view = kept->first, .owner = kept}, "graph"));
  if (kind == ModelKind::kGraphDef || draft.imported.models.empty()) return model;
  return Storage::Attach(model, ImportedValues(draft), draft.imported.assets);
}

absl::StatusOr<Model> GraphBuilder::ToModel(ModelKind kind) const {
  GRAPHKIT_RETURN_IF_ERROR(status());
  return internal::ModelOf(*draft_, kind);
}

absl::StatusOr<proto::GraphDef> GraphBuilder::ToGraphDef() const {
  return EncodeAs<proto::GraphDef>(*draft_, ModelKind::kGraphDef);
}

absl::StatusOr<proto::MetaGraphDef> GraphBuilder::ToMetaGraphDef() const {
  return EncodeAs<proto::MetaGraphDef>(*draft_, ModelKind::kMetaGraph);
}

absl::StatusOr<Session> GraphBuilder::CreateSession(const SessionOptions& options) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, ToModel());
  GRAPHKIT_ASSIGN_OR_RETURN(Session session, Session::Create(model, options));
  if (draft_->variables.empty() || !options.checkpoint.empty()) return session;
  // In the order of their making, since one may start from another's value.
  RunOptions initialize;
  for (const VariableNodes& variable : draft_->variables)
    initialize.targets.emplace_back(draft_->graph().node(variable.initializer).name);
  GRAPHKIT_RETURN_IF_ERROR(session.Run({}, {}, initialize).status());
  return session;
}

absl::Status GraphBuilder::Save(const fs::path& path, const SaveOptions& options) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model model, ToModel(options.kind));
  for (const Model& imported : draft_->imported.models)
    GRAPHKIT_RETURN_IF_ERROR(ExpectNothingSkipped(imported));
  // A MetaGraph that was imported without its checkpoint can be saved without one.
  const bool has_values =
      !draft_->variables.empty() || options.session != nullptr || ImportedValues(*draft_);
  if (options.kind == ModelKind::kGraphDef ||
      (options.kind == ModelKind::kMetaGraph && !has_values))
    return SaveFile(model, path, options.encoding);

  GRAPHKIT_ASSIGN_OR_RETURN(const std::optional<Checkpoint> values,
                            CurrentValues(*this, *draft_, options.session));
  if (options.kind == ModelKind::kSavedModel) {
    return SaveFolder(internal::Storage::Attach(model, values, draft_->imported.assets), path,
                      options.encoding);
  }
  if (values)
    GRAPHKIT_RETURN_IF_ERROR(WriteCheckpoint(*values, fs::path(path).replace_extension()));
  return SaveFile(model, path, options.encoding);
}

}  // namespace graphkit
