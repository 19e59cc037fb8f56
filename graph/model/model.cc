#include "graphkit/graph/model/model.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/detect_format.h"
#include "graphkit/graph/formats/foreign.h"
#include "graphkit/graph/formats/protobuf/serialize.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/graph/formats/tensorflow/model_files.h"
#include "graphkit/graph/formats/tensorflow/sorted_table.h"
#include "graphkit/graph/formats/unwrap.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/kernels/base/census.h"
#include "graphkit/kernels/base/file.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit {

namespace fs = std::filesystem;

struct Model::Data {
  std::string name;
  fs::path path;
  FileFormat format;
  Bytes bytes;
  std::string skipped_field;
  std::vector<MetaGraph> meta_graphs;
  // Only for a model that has no path.
  std::optional<Checkpoint> checkpoint;
  std::map<std::string, Bytes> assets;
};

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

std::string ListTags(const std::vector<MetaGraph>& meta_graphs) {
  return absl::StrJoin(meta_graphs, ", ", [](std::string* out, const MetaGraph& meta) {
    *out += Quote(absl::StrJoin(meta.tags(), ","));
  });
}

absl::Status KeepTagged(std::vector<std::string> tags, std::vector<MetaGraph>& meta_graphs) {
  std::ranges::sort(tags);
  const auto found = std::ranges::find(meta_graphs, tags, &MetaGraph::tags);
  if (found == meta_graphs.end()) {
    return NotFound("no meta graph has the tags ", Quote(absl::StrJoin(tags, ",")),
                    "; the model has ", ListTags(meta_graphs));
  }
  std::swap(meta_graphs.front(), *found);
  meta_graphs.resize(1);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Model> Model::Load(const fs::path& path, const LoadOptions& options) {
  Data data{.name = DisplayName(path)};
  if (path == "/dev/null") return Index(std::move(data), options);
  GRAPHKIT_ASSIGN_OR_RETURN(const fs::path file, FindGraphFile(path));
  GRAPHKIT_ASSIGN_OR_RETURN(data.bytes, ReadFile(file));
  if (path != "-") data.path = file;
  // A training folder stands for another checkpoint each day, so reports say which it was.
  if (std::error_code ignored; fs::is_directory(path, ignored) && file.stem() != "saved_model")
    data.name = DisplayName(file.extension() == ".index" ? file.parent_path() / file.stem() : file);
  if (IsSortedTable(data.bytes.view)) {
    GRAPHKIT_REQUIRE(file.extension() == ".index", data.name,
                     ": a checkpoint's index must be named PREFIX.index, beside its data; ",
                     "the single-file format of TensorFlow 0.x is not supported");
    data.format.kind = ModelKind::kCheckpoint;
    data.bytes = {};
    return Index(std::move(data), options);
  }
  return Read(std::move(data), options);
}

absl::StatusOr<Model> Model::Parse(std::string content, absl::string_view name,
                                   const LoadOptions& options) {
  return Read({.name = Printable(name), .bytes = Bytes::Own(std::move(content))}, options);
}

absl::StatusOr<Model> Model::FromBinary(ModelKind kind, Bytes content, absl::string_view name) {
  GRAPHKIT_REQUIRE(kind != ModelKind::kCheckpoint && std::ssize(content.view) <= kMaxMessageBytes,
                   Printable(name), ": a ", kind, " of ", FormatBytes(std::ssize(content.view)),
                   " cannot be held in one message");
  return Index({.name = Printable(name), .format = {.kind = kind}, .bytes = std::move(content)},
               {});
}

Model::Model(Data data) : data_(std::make_shared<const Data>(std::move(data))) {
  Census::Count(data_, [&] { return Cat("model ", Quote(name())); });
}

absl::StatusOr<Model> Model::WithBinary(Bytes content) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model bare, FromBinary(kind(), std::move(content)), name());
  Data data = *bare.data_;
  data.name = name();
  data.path = path();
  data.checkpoint = data_->checkpoint;
  data.assets = data_->assets;
  return Model(std::move(data));
}

Model internal::Storage::Attach(const Model& model, std::optional<Checkpoint> checkpoint,
                                std::map<std::string, Bytes> assets) {
  Model::Data data = *model.data_;
  data.path.clear();
  data.checkpoint = std::move(checkpoint);
  data.assets = std::move(assets);
  return Model(std::move(data));
}

absl::StatusOr<Model> Model::FromProto(const google::protobuf::Message& message,
                                       absl::string_view name, const LoadOptions& options) {
  Data data{.name = Printable(name)};
  GRAPHKIT_REQUIRE(message.ByteSizeLong() <= kMaxMessageBytes, data.name,
                   ": models over 2 GiB are not supported");
  for (const auto kind : {ModelKind::kGraphDef, ModelKind::kMetaGraph, ModelKind::kSavedModel}) {
    if (NewMessage(kind)->GetDescriptor()->name() != message.GetDescriptor()->name()) continue;
    data.format.kind = kind;
    data.bytes = Bytes::Own(SerializeBinary(message));
    return Index(std::move(data), options);
  }
  return Invalid(data.name, ": a ", message.GetDescriptor()->full_name(), " is not a model");
}

absl::StatusOr<Model> Model::Read(Data data, const LoadOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(data.bytes, Unwrap(data.bytes), data.name);
  absl::StatusOr<Model> model = Decode(data, options);
  if (model.ok()) return model;
  const std::optional<std::string> what = DescribeForeign(data.bytes.view);
  return what ? Invalid(data.name, ": ", *what) : model.status();
}

absl::StatusOr<Model> Model::Decode(Data data, const LoadOptions& options) {
  const std::string name = data.name;
  const absl::string_view content = data.bytes.view;
  GRAPHKIT_ASSIGN_OR_RETURN(data.format, DetectFormat(content), name);
  if (data.format.encoding == Encoding::kText) {
    const auto message = NewMessage(data.format.kind);
    GRAPHKIT_ASSIGN_OR_RETURN(data.skipped_field, ParseText(content, *message), name);
    data.bytes = Bytes::Own(SerializeBinary(*message));
    return Index(std::move(data), options);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Model model, Index(std::move(data), options));
  GRAPHKIT_REQUIRE(std::ranges::any_of(model.meta_graphs(), HasSubstance), name,
                   ": holds no graph; it is cut off, or not a TensorFlow model");
  return model;
}

absl::StatusOr<Model> Model::Index(Data data, const LoadOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(data.meta_graphs, IndexMetaGraphs(data.format.kind, data.bytes),
                            data.name);
  if (data.format.kind == ModelKind::kSavedModel && !options.tags.empty()) {
    GRAPHKIT_RETURN_IF_ERROR(KeepTagged(options.tags, data.meta_graphs), data.name);
  }
  return Model(std::move(data));
}

const std::string& Model::name() const { return data_->name; }
const fs::path& Model::path() const { return data_->path; }
ModelKind Model::kind() const { return data_->format.kind; }
Encoding Model::encoding() const { return data_->format.encoding; }
absl::string_view Model::binary() const { return data_->bytes.view; }
const std::string& Model::skipped_field() const { return data_->skipped_field; }
const std::vector<MetaGraph>& Model::meta_graphs() const { return data_->meta_graphs; }

absl::StatusOr<std::optional<Checkpoint>> Model::OpenCheckpoint() const {
  const fs::path prefix = CheckpointPrefixOf(*this);
  if (prefix.empty()) return data_->checkpoint;
  std::error_code ignored;
  if (!fs::exists(prefix.string() + ".index", ignored)) return std::nullopt;
  GRAPHKIT_ASSIGN_OR_RETURN(Checkpoint checkpoint, Checkpoint::Open(prefix));
  return checkpoint;
}

absl::StatusOr<std::map<std::string, Bytes>> Model::ReadAssets() const {
  if (path().empty() || kind() != ModelKind::kSavedModel) return data_->assets;
  std::map<std::string, Bytes> assets;
  // The folders are listed, so no name in the model can lead anywhere else.
  for (const char* name : {"assets", "assets.extra"}) {
    const fs::path folder = path().parent_path() / name;
    std::error_code error;
    if (!fs::is_directory(folder, error)) continue;
    for (fs::recursive_directory_iterator file(folder, error); !error && file != fs::end(file);
         file.increment(error)) {
      if (std::error_code ignored; !file->is_regular_file(ignored)) continue;
      GRAPHKIT_ASSIGN_OR_RETURN(assets[name / file->path().lexically_relative(folder)],
                                ReadFile(file->path()));
    }
    if (error) return FileError(folder, error);
  }
  return assets;
}

absl::StatusOr<const MetaGraph*> Model::MainGraph() const {
  if (meta_graphs().size() == 1) return meta_graphs().data();
  std::vector<const MetaGraph*> serving;
  for (const MetaGraph& meta : meta_graphs()) {
    const std::vector<std::string> tags = meta.tags();
    if (std::ranges::count(tags, "serve") == 0) continue;
    if (tags.size() == 1) return &meta;
    serving.push_back(&meta);
  }
  GRAPHKIT_REQUIRE(serving.size() == 1, name(),
                   ": choose a meta graph by its tags: ", ListTags(meta_graphs()));
  return serving[0];
}

}  // namespace graphkit
