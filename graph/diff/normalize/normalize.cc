#include "graphkit/graph/diff/normalize/normalize.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/diff/normalize/canonical_attr.h"
#include "graphkit/graph/diff/normalize/normalize_graph.h"
#include "graphkit/graph/diff/normalize/record.h"
#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/proto/meta_graph.pb.h"

namespace graphkit::diff {
namespace {

absl::Status AddAssets(const Model& model, NormalForm& form) {
  GRAPHKIT_ASSIGN_OR_RETURN(const auto assets, model.ReadAssets());
  for (const auto& [path, bytes] : assets) {
    form.Retain(bytes);
    const absl::string_view key = form.Retain(path);
    const Label label{.kind = Kind::kAsset,
                      .op = key,
                      .properties = {PlainProperty("content", Property::Type::kBytes, bytes.view)}};
    form.Add({.label = form.AddLabel(label), .name = key, .source_name = key});
  }
  return absl::OkStatus();
}

void AddTensorInfo(GraphElements& graph, std::string key, proto::TensorInfo info) {
  Record record(graph, Kind::kSignature, std::move(key));
  if (info.encoding_case() == proto::TensorInfo::kName) record.ReferToTensor("tensor", info.name());
  record.Set("dtype", ToString(static_cast<DType>(info.dtype())));
  record.Set("shape", ToString(info.has_tensor_shape() ? ToShape(info.tensor_shape())
                                                       : Shape::UnknownRank()));
  if (info.encoding_case() == proto::TensorInfo::kName) info.clear_name();
  info.clear_dtype();
  info.clear_tensor_shape();
  record.SetFields(info, Record::Strings::kNameTensors);
}

void AddSignatures(GraphElements& graph) {
  for (const auto& [key, signature] : SortedByName(graph.meta().header().signature_def())) {
    for (const auto& [name, info] : SortedByName(signature->inputs()))
      AddTensorInfo(graph, Cat(key, "/inputs/", name), *info);
    for (const auto& [name, info] : SortedByName(signature->outputs()))
      AddTensorInfo(graph, Cat(key, "/outputs/", name), *info);
    proto::SignatureDef rest = *signature;
    rest.clear_inputs();
    rest.clear_outputs();
    Record(graph, Kind::kSignature, std::string(key)).SetFields(rest);
  }
}

// The main graph first, so that its elements have plain names; the others by their tags.
std::vector<const MetaGraph*> InOrder(const Model& model) {
  std::vector<const MetaGraph*> metas;
  for (const MetaGraph& meta : model.meta_graphs()) metas.push_back(&meta);
  const MetaGraph* main = model.MainGraph().value_or(nullptr);
  std::ranges::stable_sort(
      metas, {}, [&](const MetaGraph* meta) { return std::pair(meta != main, meta->tags()); });
  return metas;
}

absl::Status AddMetaGraph(const MetaGraph& meta, const DiffOptions& options, Extent extent,
                          bool is_main, NormalForm& form) {
  ElementId scope = kNoElement;
  if (!is_main) {
    const absl::string_view key = form.Retain(Cat("[", absl::StrJoin(meta.tags(), ","), "]"));
    scope = form.Add({.label = form.AddLabel({.kind = Kind::kMetadata, .op = key}),
                      .name = key,
                      .source_name = key});
  }
  GraphElements elements(meta, options, scope, form);
  if (options.scope == DiffOptions::Scope::kSignatures) {
    AddSignatures(elements);
    return absl::OkStatus();
  }
  if (options.scope == DiffOptions::Scope::kServed) {
    GRAPHKIT_RETURN_IF_ERROR(elements.AddAll(/*is_whole=*/false));
    form.dialect().AddOpVersions(elements);
    AddSignatures(elements);
    return absl::OkStatus();
  }
  const bool whole = extent == Extent::kWhole && form.model().kind() != ModelKind::kGraphDef;
  GRAPHKIT_RETURN_IF_ERROR(elements.AddAll(whole));
  if (options.like_tensorflow) return absl::OkStatus();
  form.dialect().AddOpVersions(elements);
  form.dialect().AddGraphHeader(elements);
  if (!whole) return absl::OkStatus();
  AddSignatures(elements);
  return form.dialect().AddMetadata(elements);
}

absl::Status Fill(const DiffOptions& options, Extent extent, NormalForm& form) {
  const Model& model = form.model();
  using enum DiffOptions::Scope;
  const bool is_index = model.kind() == ModelKind::kCheckpoint && options.scope == kGraphFile;
  if (extent != Extent::kGraph &&
      (options.scope == kEverything || options.scope == kServed || is_index)) {
    GRAPHKIT_RETURN_IF_ERROR(form.dialect().AddVariables(form));
    if (extent == Extent::kWhole) GRAPHKIT_RETURN_IF_ERROR(AddAssets(model, form));
  }
  if (extent == Extent::kVariables || model.kind() == ModelKind::kCheckpoint)
    return absl::OkStatus();

  std::vector<const MetaGraph*> metas = InOrder(model);
  if (extent == Extent::kGraph) {
    GRAPHKIT_ASSIGN_OR_RETURN(const MetaGraph* main, model.MainGraph());
    metas = {main};
  }
  for (const MetaGraph* meta : metas) {
    GRAPHKIT_RETURN_IF_ERROR(AddMetaGraph(*meta, options, extent, meta == metas[0], form),
                             model.name());
  }
  if (extent == Extent::kWhole && options.scope != kSignatures && options.scope != kServed)
    form.dialect().AddModelHeader(form);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Model> ViewOf(const Model& model, const DiffOptions& options, bool by_key,
                             const Model* peer) {
  if (options.scope != DiffOptions::Scope::kServed) return model;
  GRAPHKIT_REQUIRE(model.kind() != ModelKind::kCheckpoint, model.name(),
                   ": a checkpoint serves nothing");
  return Frontend::Of(model).Serve(
      model, {.signature = options.signature, .by_key = by_key, .peer = peer});
}

absl::StatusOr<std::unique_ptr<NormalForm>> Normalize(const Model& model,
                                                      std::unique_ptr<Dialect> dialect,
                                                      const DiffOptions& options, Extent extent) {
  auto form = std::make_unique<NormalForm>(model, std::move(dialect));
  GRAPHKIT_RETURN_IF_ERROR(Fill(options, extent, *form));
  form->Finish();
  return form;
}

}  // namespace graphkit::diff
