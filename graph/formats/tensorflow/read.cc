#include "graphkit/graph/formats/tensorflow/read.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/detect_format.h"
#include "graphkit/graph/formats/tensorflow/sorted_table.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {
namespace {

absl::StatusOr<std::vector<MetaGraph>> IndexMetaGraphs(ModelKind kind, const Bytes& bytes) {
  std::vector<absl::string_view> messages = {bytes.view};
  if (kind == ModelKind::kSavedModel) {
    GRAPHKIT_ASSIGN_OR_RETURN(SplitFields split,
                              SplitMessage(messages, proto::SavedModel::kMetaGraphsFieldNumber));
    GRAPHKIT_REQUIRE(!split.payloads.empty(), "a SavedModel with no meta graph");
    messages = std::move(split.payloads);
  }
  const auto index =
      kind == ModelKind::kGraphDef ? MetaGraph::FromGraphDef : MetaGraph::FromMetaGraphDef;
  std::vector<MetaGraph> meta_graphs;
  for (const absl::string_view message : messages) {
    GRAPHKIT_ASSIGN_OR_RETURN(meta_graphs.emplace_back(),
                              index({.view = message, .owner = bytes.owner}));
  }
  return meta_graphs;
}

// Much that is not a model is still well-formed protobuf, with nothing in it that we know.
bool HasSubstance(const MetaGraph& meta) {
  const auto has_op = [](const Node& node) { return !node.op.empty(); };
  return std::ranges::any_of(meta.graph().nodes(), has_op) || !meta.functions().empty() ||
         (meta.graph().size() == 0 && meta.header().graph_def().has_versions());
}

absl::Status KeepTagged(std::vector<std::string> tags, std::vector<MetaGraph>& meta_graphs) {
  std::ranges::sort(tags);
  const auto found = std::ranges::find(meta_graphs, tags, &MetaGraph::tags);
  if (found == meta_graphs.end()) {
    return NotFound("no meta graph has the tags ", Quote(absl::StrJoin(tags, ",")),
                    "; the model has ", internal::ListTags(meta_graphs));
  }
  std::swap(meta_graphs.front(), *found);
  meta_graphs.resize(1);
  return absl::OkStatus();
}

// The model has its format, and its bytes in binary form.
absl::Status IndexModel(ModelParts& model, const LoadOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(model.meta_graphs, IndexMetaGraphs(model.format.kind, model.bytes),
                            model.name);
  if (model.format.kind == ModelKind::kSavedModel && !options.tags.empty())
    GRAPHKIT_RETURN_IF_ERROR(KeepTagged(options.tags, model.meta_graphs), model.name);
  return absl::OkStatus();
}

absl::StatusOr<Model> ModelOfMessage(ModelKind kind, Bytes content, absl::string_view name,
                                     const LoadOptions& options) {
  ModelParts model{.name = Printable(name), .format = {.kind = kind}, .bytes = std::move(content)};
  GRAPHKIT_RETURN_IF_ERROR(IndexModel(model, options));
  return internal::Storage::ModelOf(std::move(model));
}

}  // namespace

absl::Status ReadTensorFlowModel(ModelParts& model, const LoadOptions& options) {
  if (IsSortedTable(model.bytes.view)) {
    GRAPHKIT_REQUIRE(model.path.extension() == ".index", model.name,
                     ": a checkpoint's index must be named PREFIX.index, beside its data; ",
                     "the single-file format of TensorFlow 0.x is not supported");
    model.format.kind = ModelKind::kCheckpoint;
    model.bytes = {};
    return IndexModel(model, options);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(model.format, DetectFormat(model.bytes.view), model.name);
  if (model.format.encoding == Encoding::kText) {
    const auto message = NewMessage(model.format.kind);
    GRAPHKIT_ASSIGN_OR_RETURN(model.skipped_field, ParseText(model.bytes.view, *message),
                              model.name);
    model.bytes = Bytes::Own(SerializeBinary(*message));
    return IndexModel(model, options);
  }
  GRAPHKIT_RETURN_IF_ERROR(IndexModel(model, options));
  GRAPHKIT_REQUIRE(std::ranges::any_of(model.meta_graphs, HasSubstance), model.name,
                   ": holds no graph; it is cut off, or not a TensorFlow model");
  return absl::OkStatus();
}

absl::StatusOr<Model> Model::FromBinary(ModelKind kind, Bytes content, absl::string_view name) {
  if (!IsTensorFlow(kind)) {
    GRAPHKIT_ASSIGN_OR_RETURN(
        Model model, internal::Storage::Read({.name = Printable(name), .bytes = std::move(content)},
                                             internal::Frontends(), {}));
    GRAPHKIT_REQUIRE(model.kind() == kind, model.name(), ": is not in the format of ", kind);
    return model;
  }
  GRAPHKIT_REQUIRE(kind != ModelKind::kCheckpoint && std::ssize(content.view) <= kMaxMessageBytes,
                   Printable(name), ": a ", kind, " of ", FormatBytes(std::ssize(content.view)),
                   " cannot be held in one message");
  return ModelOfMessage(kind, std::move(content), name, {});
}

absl::StatusOr<Model> Model::FromProto(const google::protobuf::Message& message,
                                       absl::string_view name, const LoadOptions& options) {
  GRAPHKIT_REQUIRE(message.ByteSizeLong() <= kMaxMessageBytes, Printable(name),
                   ": models over 2 GiB are not supported");
  for (const auto kind : {ModelKind::kGraphDef, ModelKind::kMetaGraph, ModelKind::kSavedModel}) {
    if (NewMessage(kind)->GetDescriptor()->name() == message.GetDescriptor()->name())
      return ModelOfMessage(kind, Bytes::Own(SerializeBinary(message)), name, options);
  }
  return Invalid(Printable(name), ": a ", message.GetDescriptor()->full_name(), " is not a model");
}

}  // namespace graphkit
