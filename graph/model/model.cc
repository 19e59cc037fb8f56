#include "graphkit/graph/model/model.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/formats/foreign.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/formats/unwrap.h"
#include "graphkit/graph/model/storage.h"
#include "graphkit/kernels/base/census.h"
#include "graphkit/kernels/base/file.h"

namespace graphkit {

namespace fs = std::filesystem;

namespace {

const Frontend* Recognize(absl::string_view content, absl::Span<const Frontend* const> frontends) {
  const auto* found = std::ranges::find_if(
      frontends, [&](const Frontend* frontend) { return frontend->Recognizes(content); });
  return found == frontends.end() ? nullptr : *found;
}

}  // namespace

std::string internal::ListTags(const std::vector<MetaGraph>& meta_graphs) {
  return absl::StrJoin(meta_graphs, ", ", [](std::string* out, const MetaGraph& meta) {
    *out += Quote(absl::StrJoin(meta.tags(), ","));
  });
}

absl::StatusOr<Model> Model::Load(const fs::path& path, const LoadOptions& options) {
  if (path == "/dev/null") return FromBinary(ModelKind::kGraphDef, {}, path.string());
  ModelParts parts{.name = DisplayName(path), .path = path};
  for (const Frontend* frontend : internal::Frontends())
    GRAPHKIT_RETURN_IF_ERROR(frontend->Locate(parts));
  if (!options.name.empty()) parts.name = Printable(options.name);
  const CopyFilesScope copying(options.snapshot);
  GRAPHKIT_ASSIGN_OR_RETURN(parts.bytes, ReadFile(parts.path));
  if (parts.path == "-") parts.path.clear();
  GRAPHKIT_ASSIGN_OR_RETURN(
      Model model, internal::Storage::Read(std::move(parts), internal::Frontends(), options));
  if (!options.snapshot) return model;
  // Nothing else has seen the model yet.
  auto& whole = const_cast<ModelParts&>(*model.data_);
  GRAPHKIT_ASSIGN_OR_RETURN(whole.checkpoint, model.OpenCheckpoint());
  GRAPHKIT_ASSIGN_OR_RETURN(whole.assets, model.ReadAssets());
  whole.is_snapshot = true;
  return model;
}

absl::StatusOr<Model> Model::Parse(std::string content, absl::string_view name,
                                   const LoadOptions& options) {
  return internal::Storage::Read({.name = Printable(name), .bytes = Bytes::Own(std::move(content))},
                                 internal::Frontends(), options);
}

absl::StatusOr<Model> internal::Storage::Read(ModelParts parts,
                                              absl::Span<const Frontend* const> frontends,
                                              const LoadOptions& options) {
  // The first bytes of a binary file can look like a wrapping, so it is recognised as it is first.
  const Frontend* frontend = Recognize(parts.bytes.view, frontends);
  if (frontend == nullptr) {
    GRAPHKIT_ASSIGN_OR_RETURN(parts.bytes, Unwrap(parts.bytes), parts.name);
    frontend = Recognize(parts.bytes.view, frontends);
  }
  const Bytes content = parts.bytes;
  const absl::Status read =
      (frontend != nullptr ? frontend : frontends.back())->Read(parts, options);
  if (read.ok()) return Model(std::move(parts));
  const std::optional<std::string> what =
      frontend == nullptr ? DescribeForeign(content.view) : std::nullopt;
  return what ? Invalid(parts.name, ": ", *what) : read;
}

Model internal::Storage::ModelOf(ModelParts parts) { return Model(std::move(parts)); }

Model::Model(ModelParts parts) : data_(std::make_shared<ModelParts>(std::move(parts))) {
  Census::Count(data_, [&] { return Cat("model ", Quote(name())); });
}

absl::StatusOr<Model> Model::WithBinary(Bytes content) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const Model bare, FromBinary(kind(), std::move(content)), name());
  ModelParts data = *bare.data_;
  data.name = name();
  data.path = path();
  data.is_edited = data_->is_edited;
  data.is_snapshot = data_->is_snapshot;
  data.checkpoint = data_->checkpoint;
  data.assets = data_->assets;
  return Model(std::move(data));
}

Model internal::Storage::Attach(const Model& model, std::optional<Checkpoint> checkpoint,
                                std::map<std::string, Bytes> assets) {
  ModelParts data = *model.data_;
  data.path.clear();
  data.checkpoint = std::move(checkpoint);
  data.assets = std::move(assets);
  return Model(std::move(data));
}

Model internal::Storage::MarkEdited(const Model& model) {
  ModelParts data = *model.data_;
  data.is_edited = true;
  return Model(std::move(data));
}

const ModelParts& internal::Storage::PartsOf(const Model& model) { return *model.data_; }

bool internal::Storage::IsEdited(const Model& model) { return model.data_->is_edited; }

const std::string& Model::name() const { return data_->name; }
const fs::path& Model::path() const { return data_->path; }
ModelKind Model::kind() const { return data_->format.kind; }
Encoding Model::encoding() const { return data_->format.encoding; }
absl::string_view Model::binary() const { return data_->bytes.view; }
const std::string& Model::skipped_field() const { return data_->skipped_field; }
const std::vector<MetaGraph>& Model::meta_graphs() const { return data_->meta_graphs; }

absl::StatusOr<std::optional<Checkpoint>> Model::OpenCheckpoint() const {
  if (path().empty() || data_->is_snapshot) return data_->checkpoint;
  return Frontend::Of(*this).OpenCheckpoint(*this);
}

absl::StatusOr<std::map<std::string, Bytes>> Model::ReadAssets() const {
  if (path().empty() || data_->is_snapshot || !data_->assets.empty()) return data_->assets;
  return Frontend::Of(*this).ReadAssets(*this);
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
                   ": choose a meta graph by its tags: ", internal::ListTags(meta_graphs()));
  return serving[0];
}

}  // namespace graphkit
