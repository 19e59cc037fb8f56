// From a graph that is being built to a model in memory or on disk.
#include <set>

#include "graphkit/graph/builder/draft.h"
#include "graphkit/graph/builder/graph_builder.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/checkpoint_writer.h"
#include "graphkit/graph/model/edit.h"
#include "graphkit/graph/model/encode.h"
#include "graphkit/graph/model/op_signatures.h"
#include "graphkit/graph/model/save.h"
#include "graphkit/graph/model/serialize.h"
#include "graphkit/graph/model/wire.h"
#include "graphkit/graph/ops/registry.h"
#include "graphkit/graph/passes/functions.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/proto/collection.pb.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

namespace fs = std::filesystem;
using internal::Draft;
using internal::VariableNodes;

// A variable keeps the name that it was made with, whatever becomes of its node's.
std::string KeyOf(const Graph& graph, const VariableNodes& variable) {
  return StringAttr(graph.node(variable.handle), "shared_name").value_or("");
}

std::string InitName(const Draft& draft) { return FreeName(draft.graph(), "init"); }

Endpoint AddConstant(Graph& graph, absl::string_view name, const Tensor& value) {
  return {.node = AddNode(graph, name, "Const", {}, {{"dtype", value.dtype()}, {"value", value}})};
}

// What TensorFlow's loaders run to restore the variables, and its Saver to save them.
proto::SaverDef AddSaver(const Draft& draft, Graph& graph) {
  std::vector<std::string> keys;
  std::vector<DType> dtypes;
  for (const VariableNodes& variable : draft.variables) {
    keys.push_back(KeyOf(graph, variable));
    dtypes.push_back(draft.Find({.node = variable.read})->spec().dtype);
  }
  const Shape count = {std::ssize(keys)};
  std::vector<Endpoint> inputs = {
      AddConstant(graph, "save/filename", Tensor::Scalar<std::string>("model")),
      AddConstant(graph, "save/keys", Tensor::Of(count, keys)),
      AddConstant(graph, "save/slices", Tensor::Of(count, std::vector<std::string>(keys.size())))};
  const NodeId read = AddNode(graph, "save/RestoreV2", "RestoreV2", inputs, {{"dtypes", dtypes}});
  const NodeId restore = AddNode(graph, "save/restore_all", "NoOp", {});
  for (int32_t port = 0; const VariableNodes& variable : draft.variables) {
    const NodeId assign = AddNode(graph, Cat("save/Assign_", port), "AssignVariableOp",
                                  {{.node = variable.handle}, {.node = read, .port = port}},
                                  {{"dtype", dtypes[port]}});
    graph.node(restore).controls.push_back(assign);
    inputs.push_back({.node = variable.read});
    ++port;
  }
  const NodeId write = AddNode(graph, "save/SaveV2", "SaveV2", inputs, {{"dtypes", dtypes}});
  const NodeId save =
      AddNode(graph, "save/saved", "Identity", {inputs[0]}, {{"T", DType::kString}});
  graph.node(save).controls = {write};

  proto::SaverDef saver;
  saver.set_filename_tensor_name(graph.TensorName(inputs[0]));
  saver.set_save_tensor_name(graph.TensorName({.node = save}));
  saver.set_restore_op_name(std::string(graph.node(restore).name));
  saver.set_version(proto::SaverDef::V2);
  return saver;
}

void DescribeVariables(const Draft& draft, proto::MetaGraphDef& header) {
  const Graph& graph = draft.graph();
  for (const VariableNodes& variable : draft.variables) {
    proto::VariableDef def;
    def.set_variable_name(graph.TensorName({.node = variable.handle}));
    def.set_initializer_name(std::string(graph.node(variable.initializer).name));
    def.set_snapshot_name(graph.TensorName({.node = variable.read}));
    def.set_initial_value_name(graph.TensorName(graph.node(variable.initializer).inputs[1]));
    def.set_is_resource(true);
    def.set_trainable(variable.trainable);
    auto& collections = *header.mutable_collection_def();
    collections["variables"].mutable_bytes_list()->add_value(SerializeBinary(def));
    if (variable.trainable)
      collections["trainable_variables"].mutable_bytes_list()->add_value(SerializeBinary(def));
  }
}

proto::MetaGraphDef Describe(const Draft& draft) {
  const Graph& graph = draft.graph();
  proto::MetaGraphDef header;
  header.mutable_meta_info_def()->add_tags("serve");
  std::set<absl::string_view> ops;
  for (const Node& node : graph.nodes()) ops.insert(node.op);
  for (const absl::string_view op : ops) {
    // Only the ops that a reader could not know.
    if (FindBuiltinSignature(op) == nullptr && FindSignature(op) != nullptr)
      *header.mutable_meta_info_def()->mutable_stripped_op_list()->add_op() = *FindSignature(op);
  }
  const auto describe = [&](const std::map<std::string, Endpoint>& tensors, auto& infos) {
    for (const auto& [key, tensor] : tensors) {
      const Spec& spec = draft.Find(tensor)->spec();
      infos[key].set_name(graph.TensorName(tensor));
      infos[key].set_dtype(static_cast<proto::DataType>(spec.dtype));
      WriteShape(spec.shape, *infos[key].mutable_tensor_shape());
    }
  };
  for (const auto& [key, signature] : draft.signatures) {
    proto::SignatureDef& def = (*header.mutable_signature_def())[key];
    def.set_method_name("tensorflow/serving/predict");
    describe(signature.inputs, *def.mutable_inputs());
    describe(signature.outputs, *def.mutable_outputs());
  }
  for (const auto& [name, tensors] : draft.collections) {
    for (const Endpoint tensor : tensors) {
      (*header.mutable_collection_def())[name].mutable_node_list()->add_value(
          graph.TensorName(tensor, /*terse=*/draft.Find(tensor) == nullptr));
    }
  }
  DescribeVariables(draft, header);
  return header;
}

absl::StatusOr<std::string> Encode(const Draft& draft, ModelKind kind) {
  GRAPHKIT_REQUIRE(kind != ModelKind::kCheckpoint, "a graph is not a checkpoint");
  Graph graph = draft.graph();
  proto::MetaGraphDef header = Describe(draft);
  if (!draft.variables.empty()) {
    const NodeId init = AddNode(graph, InitName(draft), "NoOp", {});
    for (const VariableNodes& variable : draft.variables)
      graph.node(init).controls.push_back(variable.initializer);
    if (kind != ModelKind::kGraphDef) *header.mutable_saver_def() = AddSaver(draft, graph);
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

absl::Status SaveVariables(const GraphBuilder& builder, const Draft& draft, const Session* given,
                           const fs::path& prefix) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Session session,
                            given != nullptr ? *given : builder.CreateSession({.optimize = false}));
  std::vector<std::string> reads;
  reads.reserve(draft.variables.size());
  for (const VariableNodes& variable : draft.variables)
    reads.push_back(draft.graph().TensorName({.node = variable.read}));
  GRAPHKIT_ASSIGN_OR_RETURN(const std::vector<Tensor> values, session.Run({}, reads));
  std::map<std::string, Tensor> tensors;
  for (size_t i = 0; i < values.size(); ++i)
    tensors[KeyOf(draft.graph(), draft.variables[i])] = values[i];
  return WriteCheckpoint(tensors, prefix);
}

}  // namespace

absl::StatusOr<Model> internal::ModelOf(const Draft& draft, ModelKind kind) {
  GRAPHKIT_ASSIGN_OR_RETURN(std::string encoded, Encode(draft, kind));
  const auto kept =
      std::make_shared<std::pair<std::string, std::vector<std::shared_ptr<const void>>>>(
          std::move(encoded), draft.definitions.host_calls);
  return Model::FromBinary(kind, {.view = kept->first, .owner = kept}, "graph");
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
  const bool has_variables = !draft_->variables.empty();
  if (options.kind != ModelKind::kSavedModel) {
    if (has_variables && options.kind == ModelKind::kMetaGraph)
      GRAPHKIT_RETURN_IF_ERROR(
          SaveVariables(*this, *draft_, options.session, fs::path(path).replace_extension()));
    return SaveFile(model, path, options.encoding);
  }
  return WriteFolder(path, [&](const fs::path& folder) {
    if (std::error_code error; !fs::create_directory(folder / "variables", error))
      return FileError(path, error);
    if (has_variables)
      GRAPHKIT_RETURN_IF_ERROR(
          SaveVariables(*this, *draft_, options.session, folder / "variables" / "variables"));
    return SaveFile(
        model,
        folder / (options.encoding == Encoding::kText ? "saved_model.pbtxt" : "saved_model.pb"),
        options.encoding);
  });
}

}  // namespace graphkit
