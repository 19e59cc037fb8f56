#include "graphkit/graph/diff/classify/classify.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "graphkit/graph/diff/classify/annotate.h"
#include "graphkit/graph/diff/classify/wiring.h"
#include "graphkit/kernels/base/locality.h"

namespace graphkit::diff {
namespace {

Part PartOf(Kind kind) {
  using enum Kind;
  if (kind == kNode || kind == kExternal) return Part::kNode;
  if (kind == kFunction || kind == kParameter || kind == kControlResult) return Part::kFunction;
  if (kind == kVariable) return Part::kVariable;
  if (kind == kSignature) return Part::kSignature;
  return kind == kAsset ? Part::kAsset : Part::kMetadata;
}

std::string DetailOf(const NormalForm& form, ElementId id) {
  const Label& label = form.label(id);
  if (label.kind == Kind::kVariable) {
    const Property* name = label.Find("(name)");
    return name != nullptr ? std::string(name->value) : "";
  }
  if (label.kind == Kind::kParameter) return label.op == "_Arg" ? "argument" : "result";
  if (label.kind == Kind::kControlResult) return "control result";
  if (label.kind == Kind::kSignature) {
    const Property* dtype = label.Find("dtype");
    return dtype != nullptr ? Cat(dtype->value, label.Find("shape")->value) : "";
  }
  return HasKey(label.kind) || label.kind == Kind::kFunction ? "" : Printable(label.op);
}

std::vector<std::string> HoldersOf(const NormalForm& form, ElementId id) {
  std::vector<std::string> nodes;
  if (form.kind(id) != Kind::kVariable) return nodes;
  for (const Edge& user : form.users(id)) {
    if (form.kind(user.other) == Kind::kNode) nodes.push_back(form.FullName(user.other));
  }
  return nodes;
}

bool IsSignatureTensor(const NormalForm& form, ElementId id) {
  return form.kind(id) == Kind::kSignature && form.label(id).Find("dtype") != nullptr;
}

// A signature's own element follows those of its inputs and outputs.
ElementId SignatureOf(const NormalForm& form, ElementId tensor) {
  while (IsSignatureTensor(form, tensor)) ++tensor;
  return tensor;
}

class Classifier {
 public:
  Classifier(Comparison& comparison, const Matching& matching, Diff& diff)
      : comparison_(comparison),
        matching_(matching),
        diff_(diff),
        a_(comparison.form(kA)),
        b_(comparison.form(kB)) {
    for (ElementId id = 0; id < a_.size() && !has_signatures_; ++id)
      has_signatures_ = a_.kind(id) == Kind::kSignature;
  }

  // In B's dataflow order. What was removed follows what came before it in A.
  void Run() {
    if (comparison_.options().list_pairs) diff_.paired_nodes.emplace();
    ReportRemovedFrom(0);
    for (ElementId b = 0; b < b_.size(); ++b) {
      PrefetchNames(b + 16);
      const ElementId a = matching_.partner(kB, b);
      if (a == kNoElement) {
        ReportUnpaired(kB, b);
      } else {
        ReportPair(a, b);
        ReportRemovedFrom(a + 1);
      }
    }
    ReportNoise();
    internal::DiffContext context = Annotate(comparison_, matching_, changed_, diff_);
    context.has_graph = a_.node_count() > 0;
    context.ignored_weights = std::move(ignored_names_);
    if (comparison_.options().scope == DiffOptions::Scope::kServed)
      context.views = {a_.model(), b_.model()};
    diff_.context = std::make_shared<const internal::DiffContext>(std::move(context));
  }

 private:
  // Names lie in the files, in another order.
  void PrefetchNames(ElementId b) const {
    if (b >= b_.size() || matching_.IsFree(kB, b)) return;
    Prefetch(b_.element(b).name);
    Prefetch(a_.element(matching_.partner(kB, b)).name);
  }

  void ReportRemovedFrom(ElementId a) {
    for (; a < a_.size() && matching_.IsFree(kA, a); ++a) ReportUnpaired(kA, a);
  }

  void ReportUnpaired(Side side, ElementId id) {
    const NormalForm& form = comparison_.form(side);
    if (form.kind(id) == Kind::kExternal) return;  // Whatever names it is reported.
    const bool is_signature_tensor = IsSignatureTensor(form, id);
    if (is_signature_tensor && matching_.IsFree(side, SignatureOf(form, id))) return;
    Change change{.type = side == kA ? Change::Type::kRemoved : Change::Type::kAdded,
                  .part = PartOf(form.kind(id)),
                  .detail = DetailOf(form, id)};
    (side == kA ? change.a : change.b) = form.FullName(id);
    (side == kA ? change.holders_a : change.holders_b) = HoldersOf(form, id);
    // More to choose from harms nobody, but one more input to give does.
    change.breaks_callers =
        side == kA
            ? change.part == Part::kSignature || IsInput(form, id) || IsOutput(form, id)
            : IsInput(form, id) || (is_signature_tensor && absl::StrContains(change.b, "/inputs/"));
    diff_.changes.push_back(std::move(change));
    changed_.push_back({side == kA ? id : kNoElement, side == kB ? id : kNoElement});
  }

  void ReportPair(ElementId a, ElementId b) {
    const Element& from = a_.element(a);
    const Element& to = b_.element(b);
    const Part part = PartOf(a_.kind(a));
    if (from.name == to.name) {
      const bool stripped =
          from.name.size() != from.source_name.size() || to.name.size() != to.source_name.size();
      if (stripped && from.source_name != to.source_name) noise_.insert(Noise::kCounters);
      if (a_.has_tensor_names() || b_.has_tensor_names()) ReportTensorNames(a, b);
    } else if (CanBeRenamed(a_.kind(a)) && comparison_.options().ignore_names) {
      noise_.insert(Noise::kNames);
    } else if (CanBeRenamed(a_.kind(a))) {
      diff_.renames.push_back({.part = part,
                               .a = a_.FullName(a),
                               .b = b_.FullName(b),
                               .breaks_callers = IsInput(a_, a) || IsOutput(a_, a)});
    }
    if (diff_.paired_nodes && a_.kind(a) == Kind::kNode)
      diff_.paired_nodes->emplace_back(a_.FullName(a), b_.FullName(b));
    order_differs_ |= from.position != to.position;

    const LabelVerdict& verdict = comparison_.CompareLabels(a, b);
    noise_.insert(verdict.noise.begin(), verdict.noise.end());
    if (verdict.weights_ignored) {
      diff_.ignored_weights.push_back(a_.FullName(a));
      const std::string name = a_.kind(a) == Kind::kVariable ? DetailOf(a_, a) : "";
      ignored_names_.push_back(name.empty() ? a_.FullName(a) : name);
    }
    for (const absl::string_view attr : verdict.noteworthy) noteworthy_[attr].push_back(a);

    const bool same_sources = comparison_.SameSources(a, b, matching_);
    if (verdict.differences.empty() && same_sources) return;
    Change change{.part = part,
                  .a = a_.FullName(a),
                  .b = b_.FullName(b),
                  .detail = DetailOf(a_, a),
                  .differences = verdict.differences,
                  .holders_a = HoldersOf(a_, a),
                  .holders_b = HoldersOf(b_, b)};
    const auto alters_type = [](const Difference& d) {
      return d.what == "dtype" || d.what == "shape" || d.what == "T";
    };
    change.breaks_callers = part == Part::kSignature
                                ? !change.differences.empty()
                                : (IsInput(a_, a) || IsOutput(a_, a)) &&
                                      std::ranges::any_of(change.differences, alters_type);
    if (!same_sources)
      std::ranges::move(WiringDifferences(comparison_, matching_, a, b),
                        std::back_inserter(change.differences));
    if (change.differences.empty()) return;
    diff_.changes.push_back(std::move(change));
    changed_.push_back({a, b});
  }

  // Of a node that has kept its own name.
  void ReportTensorNames(ElementId a, ElementId b) {
    if (a_.TensorNames(a) == b_.TensorNames(b)) return;
    if (comparison_.options().ignore_names) {
      noise_.insert(Noise::kNames);
    } else {
      diff_.renames.push_back({.part = PartOf(a_.kind(a)),
                               .a = std::string(a_.TensorNames(a)),
                               .b = std::string(b_.TensorNames(b))});
    }
  }

  // Without signatures, callers know a graph by its placeholders and by the nodes at its end.
  bool IsTopLevelNode(const NormalForm& form, ElementId id) const {
    return !has_signatures_ && form.kind(id) == Kind::kNode && form.element(id).scope == kNoElement;
  }
  bool IsInput(const NormalForm& form, ElementId id) const {
    return IsTopLevelNode(form, id) && form.label(id).meaning.must_be_fed;
  }
  bool IsOutput(const NormalForm& form, ElementId id) const {
    return IsTopLevelNode(form, id) && form.users(id).empty() && !form.sources(id).empty() &&
           !form.label(id).meaning.only_waits;
  }

  void ReportNoise() {
    if (a_.model().encoding() != b_.model().encoding()) noise_.insert(Noise::kEncoding);
    if (order_differs_ && a_.size() == b_.size()) noise_.insert(Noise::kNodeOrder);
    std::map<Noise, uint64_t> omitted = a_.omitted();
    for (const auto& [reason, hash] : b_.omitted()) omitted[reason] -= hash;
    for (const auto& [reason, difference] : omitted) {
      if (difference != 0) noise_.insert(reason);
    }
    for (const Noise noise : noise_) diff_.ignored.push_back(ToString(noise));
    for (const auto& [attr, elements] : noteworthy_) {
      diff_.notes.push_back(
          Cat(attr, " differs at ", Quote(a_.FullName(elements[0])),
              elements.size() > 1 ? Cat(" and ", elements.size() - 1, " more") : "",
              "; it does not count"));
    }
  }

  Comparison& comparison_;
  const Matching& matching_;
  Diff& diff_;
  const NormalForm& a_;
  const NormalForm& b_;
  std::vector<ChangedElements> changed_;
  std::vector<std::string> ignored_names_;
  bool has_signatures_ = false;
  bool order_differs_ = false;
  std::set<Noise> noise_;
  std::map<absl::string_view, std::vector<ElementId>> noteworthy_;
};

}  // namespace

void Classify(Comparison& comparison, const Matching& matching, Diff& diff) {
  Classifier(comparison, matching, diff).Run();
}

}  // namespace graphkit::diff
