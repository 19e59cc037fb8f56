#include "graphkit/graph/diff/normalize/normalize.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graphkit/graph/diff/normalize/normalize_graph.h"
#include "graphkit/graph/diff/normalize/normalize_metadata.h"
#include "graphkit/graph/diff/normalize/normalize_objects.h"
#include "graphkit/graph/diff/normalize/normalize_variables.h"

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
                          bool is_main, const Variables& variables, NormalForm& form) {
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
  const bool whole = extent == Extent::kWhole && form.model().kind() != ModelKind::kGraphDef;
  GRAPHKIT_RETURN_IF_ERROR(elements.AddAll(whole ? FindPlumbing(meta) : Plumbing{}));
  if (options.like_tensorflow) return absl::OkStatus();
  AddGraphHeader(elements);
  if (!whole) return absl::OkStatus();
  AddSignatures(elements);
  AddMetaGraphHeader(elements);
  AddCollections(elements);
  ConnectVariables(variables, elements);
  return AddObjects(variables, elements);
}

absl::Status Fill(const DiffOptions& options, Extent extent, NormalForm& form) {
  const Model& model = form.model();
  Variables variables;
  if (extent != Extent::kGraph && options.scope == DiffOptions::Scope::kEverything) {
    GRAPHKIT_ASSIGN_OR_RETURN(variables, AddVariables(options, form));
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
    GRAPHKIT_RETURN_IF_ERROR(
        AddMetaGraph(*meta, options, extent, meta == metas[0], variables, form), model.name());
  }
  if (extent == Extent::kWhole && options.scope != DiffOptions::Scope::kSignatures)
    AddSavedModelHeader(options, form);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<NormalForm>> Normalize(const Model& model,
                                                      const DiffOptions& options, Extent extent) {
  auto form = std::make_unique<NormalForm>(model);
  GRAPHKIT_RETURN_IF_ERROR(Fill(options, extent, *form));
  form->Finish();
  return form;
}

}  // namespace graphkit::diff
