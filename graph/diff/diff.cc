#include "graphkit/graph/diff/diff.h"

#include <algorithm>
#include <future>

#include "graphkit/graph/diff/across_formats.h"
#include "graphkit/graph/diff/classify/classify.h"
#include "graphkit/graph/diff/context.h"
#include "graphkit/graph/diff/dialects.h"
#include "graphkit/graph/diff/match/match.h"
#include "graphkit/graph/diff/normalize/normalize.h"

namespace graphkit {
namespace {

using diff::Extent;
using enum DiffOptions::Scope;

// The empty model that stands for a file that does not exist.
bool IsAbsent(const Model& model) {
  return model.kind() == ModelKind::kGraphDef && model.binary().empty() &&
         model.name() == "/dev/null";
}

bool HasSignatures(const Model& model) {
  return std::ranges::any_of(model.meta_graphs(),
                             [](const MetaGraph& meta) { return !meta.signatures().empty(); });
}

absl::Status Validate(const DiffOptions& options, const Model& a, const Model& b) {
  GRAPHKIT_REQUIRE(options.weight_rtol >= 0 && options.weight_atol >= 0,
                   "a tolerance must not be negative");
  GRAPHKIT_REQUIRE(!options.like_tensorflow || !options.ignore_names,
                   "TensorFlow's comparison cannot ignore names");
  GRAPHKIT_REQUIRE(!options.like_tensorflow || options.scope != kServed,
                   "TensorFlow's comparison is of whole graphs");
  const auto is_index = [&](const Model& model) {
    return options.scope == kGraphFile &&
           (model.kind() == ModelKind::kCheckpoint || IsAbsent(model));
  };
  const bool needs_graphs =
      options.like_tensorflow || (options.scope != kEverything && !(is_index(a) && is_index(b)));
  for (const Model* model : {&a, &b}) {
    GRAPHKIT_REQUIRE(!needs_graphs || model->kind() != ModelKind::kCheckpoint, model->name(),
                     ": a checkpoint has no graph to compare");
  }
  for (const Model* model : {&a, &b}) {
    GRAPHKIT_REQUIRE(!options.like_tensorflow || IsTensorFlow(model->kind()), model->name(),
                     ": TensorFlow's comparison does not take ", model->kind());
  }
  GRAPHKIT_REQUIRE(options.scope != kSignatures || HasSignatures(a) || HasSignatures(b), "neither ",
                   a.name(), " nor ", b.name(), " has a signature to compare");
  return absl::OkStatus();
}

// What both kinds of model can hold. An absent one can hold anything.
Extent CommonExtent(const Model& a, const Model& b, const DiffOptions& options,
                    std::vector<std::string>& notes) {
  if (options.like_tensorflow) return Extent::kGraph;
  if (a.kind() == b.kind() || IsAbsent(a) || IsAbsent(b) || options.scope == kSignatures ||
      options.scope == kServed)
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

// One kind of model holds in functions and variables what another holds in one graph. Their exact
// differences are then of no use to a reader.
bool AreOfTwoKinds(const Model& a, const Model& b) {
  const auto has_graph = [](const Model& model) {
    return model.kind() != ModelKind::kCheckpoint && !IsAbsent(model);
  };
  return a.kind() != b.kind() && has_graph(a) && has_graph(b);
}

// Whether a call or a function passes on other values than it did. What that means for the layers
// shows only once calls are inlined.
bool RewiresPlumbing(const Diff& diff) {
  return std::ranges::any_of(diff.changes, [](const Change& change) {
    return change.type == Change::Type::kChanged && change.part <= Part::kFunction &&
           change.context->subject == internal::Subject::kPlumbing;
  });
}

absl::StatusOr<Diff> CompareExactly(const Model& a, const Model& b, const DiffOptions& options) {
  GRAPHKIT_RETURN_IF_ERROR(Validate(options, a, b));
  Diff result{.a = a.name(), .b = b.name()};
  const Extent extent = CommonExtent(a, b, options, result.notes);
  const bool by_key = (HasSignatures(a) || IsAbsent(a)) && (HasSignatures(b) || IsAbsent(b));
  if (options.scope == kServed && !by_key && (HasSignatures(a) || HasSignatures(b))) {
    result.notes.push_back(
        Cat("only ", options.signature.empty() ? "the default signature" : Quote(options.signature),
            " is compared, with inputs and outputs paired by name, or else in order"));
  }
  const auto normalize =
      [&](const Model& model) -> absl::StatusOr<std::unique_ptr<diff::NormalForm>> {
    // Names may be ignored, but which input is which must not be.
    const bool is_marked =
        !by_key && (a.kind() != b.kind() || HasSignatures(a) || HasSignatures(b));
    const Model* peer = is_marked ? (&model == &a ? &b : &a) : nullptr;
    GRAPHKIT_ASSIGN_OR_RETURN(const Model view,
                              IsAbsent(model) ? model : diff::ViewOf(model, options, by_key, peer));
    return diff::Normalize(view, diff::NewDialect(view, options), options, extent);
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
    if (a.encoding() == Encoding::kBinary && b.encoding() == Encoding::kBinary &&
        a.binary() == b.binary())
      break;
    const std::string skipped = Cat(model->name(), ": ", model->skipped_field());
    if (result.equal())
      return absl::FailedPreconditionError(
          Cat(skipped, "; the rest is equal, but such fields cannot be compared"));
    result.notes.push_back(Cat(skipped, "; such fields are not compared"));
  }
  return result;
}

}  // namespace

absl::StatusOr<Diff> Compare(const Model& a, const Model& b, const DiffOptions& options) {
  if (AreOfTwoKinds(a, b) && !IsSameFormat(a.kind(), b.kind()) && options.scope != kSignatures) {
    GRAPHKIT_RETURN_IF_ERROR(Validate(options, a, b));
    return CompareAcrossFormats(a, b, options);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Diff result, CompareExactly(a, b, options));
  if (result.equal() || options.scope != kEverything || options.like_tensorflow) return result;
  const bool are_of_two_kinds = AreOfTwoKinds(a, b);
  if (!are_of_two_kinds && !(HasSignatures(a) && HasSignatures(b) && RewiresPlumbing(result)))
    return result;
  DiffOptions served = options;
  served.scope = kServed;
  served.ignore_names |= are_of_two_kinds;
  // If there is no such view, the exact changes are told.
  if (absl::StatusOr<Diff> view = CompareExactly(a, b, served); view.ok())
    internal::AttachServed(*std::move(view), /*is_told=*/are_of_two_kinds, result);
  return result;
}

void internal::AttachServed(Diff served, bool is_told, Diff& diff) {
  DiffContext context = *diff.context;
  (is_told ? context.as_served : context.inlined) = std::move(served);
  diff.context = std::make_shared<const DiffContext>(std::move(context));
}

}  // namespace graphkit
