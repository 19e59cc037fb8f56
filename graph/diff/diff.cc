#include "graphkit/graph/diff/diff.h"

#include <algorithm>
#include <future>

#include "graphkit/graph/diff/classify/classify.h"
#include "graphkit/graph/diff/dialects.h"
#include "graphkit/graph/diff/match/match.h"
#include "graphkit/graph/diff/normalize/normalize.h"

namespace graphkit {
namespace {

using diff::Extent;

absl::Status Validate(const DiffOptions& options, const Model& a, const Model& b) {
  GRAPHKIT_REQUIRE(options.weight_rtol >= 0 && options.weight_atol >= 0,
                   "a tolerance must not be negative");
  GRAPHKIT_REQUIRE(!options.like_tensorflow || !options.ignore_names,
                   "TensorFlow's comparison cannot ignore names");
  const bool needs_graphs =
      options.like_tensorflow || options.scope != DiffOptions::Scope::kEverything;
  for (const Model* model : {&a, &b}) {
    GRAPHKIT_REQUIRE(!needs_graphs || model->kind() != ModelKind::kCheckpoint, model->name(),
                     ": a checkpoint has no graph to compare");
  }
  const auto has_signatures = [](const Model& model) {
    return std::ranges::any_of(model.meta_graphs(),
                               [](const MetaGraph& meta) { return !meta.signatures().empty(); });
  };
  GRAPHKIT_REQUIRE(
      options.scope != DiffOptions::Scope::kSignatures || has_signatures(a) || has_signatures(b),
      "neither ", a.name(), " nor ", b.name(), " has a signature to compare");
  return absl::OkStatus();
}

// What both kinds of model can hold. The empty model that stands for an absent file can hold
// anything.
Extent CommonExtent(const Model& a, const Model& b, const DiffOptions& options,
                    std::vector<std::string>& notes) {
  if (options.like_tensorflow) return Extent::kGraph;
  const auto is_absent = [](const Model& model) {
    return model.kind() == ModelKind::kGraphDef && model.binary().empty() &&
           model.name() == "/dev/null";
  };
  if (a.kind() == b.kind() || is_absent(a) || is_absent(b) ||
      options.scope == DiffOptions::Scope::kSignatures)
    return Extent::kWhole;
  const auto either_is = [&](ModelKind kind) { return a.kind() == kind || b.kind() == kind; };
  if (!either_is(ModelKind::kCheckpoint) && !either_is(ModelKind::kGraphDef)) return Extent::kWhole;
  const bool variables = either_is(ModelKind::kCheckpoint);
  notes.push_back(Cat(a.name(), " is a ", a.kind(), " and ", b.name(), " a ", b.kind(),
                      ", so only their ", variables ? "variables" : "graphs", " are compared"));
  return variables ? Extent::kVariables : Extent::kGraph;
}

std::string LeftOut(const diff::NormalForm& form) {
  return Cat(Plural(form.left_out_count(), "node"), " of ", FormatCount(form.node_count()), " in ",
             form.model().name());
}

}  // namespace

absl::StatusOr<Diff> Compare(const Model& a, const Model& b, const DiffOptions& options) {
  GRAPHKIT_RETURN_IF_ERROR(Validate(options, a, b));
  Diff result{.a = a.name(), .b = b.name()};
  const Extent extent = CommonExtent(a, b, options, result.notes);
  const auto normalize = [&](const Model& model) {
    return diff::Normalize(model, diff::NewDialect(model, options), options, extent);
  };
  auto normalizing_b = std::async([&] { return normalize(b); });
  GRAPHKIT_ASSIGN_OR_RETURN(const auto form_a, normalize(a));
  GRAPHKIT_ASSIGN_OR_RETURN(const auto form_b, normalizing_b.get());
  for (const auto* form : {form_a.get(), form_b.get()})
    std::ranges::copy(form->notes(), std::back_inserter(result.notes));
  if (!options.ignore_nodes.empty() && form_a->node_count() + form_b->node_count() > 0)
    result.notes.push_back(Cat("left out ", LeftOut(*form_a), " and ", LeftOut(*form_b)));

  diff::Comparison comparison(*form_a, *form_b, options);
  GRAPHKIT_ASSIGN_OR_RETURN(const diff::Matching matching, diff::Match(comparison), a.name(),
                            " against ", b.name());
  diff::Classify(comparison, matching, result);
  GRAPHKIT_RETURN_IF_ERROR(comparison.status());

  for (const Model* model : {&a, &b}) {
    if (model->skipped_field().empty()) continue;
    const std::string skipped = Cat(model->name(), ": ", model->skipped_field());
    if (result.equal())
      return absl::FailedPreconditionError(
          Cat(skipped, "; the rest is equal, but such fields cannot be compared"));
    result.notes.push_back(Cat(skipped, "; such fields are not compared"));
  }
  return result;
}

}  // namespace graphkit
