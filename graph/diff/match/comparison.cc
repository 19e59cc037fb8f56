#include "graphkit/graph/diff/match/comparison.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/model/attr.h"

namespace graphkit::diff {
namespace {

using Type = Property::Type;

bool IsTensor(const Property& property) {
  return property.type == Type::kTensor || property.type == Type::kVariable;
}
bool Counts(const Property* property) { return property != nullptr && property->counts(); }

std::string ShortDigest(const Property& property) {
  return Cat("#", ToString(property.digest).substr(0, 16));
}

// "(device)" is so named only to keep it apart from the attrs.
std::string Title(absl::string_view name) {
  return Printable(absl::ConsumePrefix(&name, "(") ? absl::StripSuffix(name, ")") : name);
}

std::optional<std::string> Show(const NormalForm& form, const Property* property) {
  if (property == nullptr) return std::nullopt;
  return Cat(FormatProperty(form, *property),
             property->noise == Noise::kImplied ? " (default)" : "");
}

}  // namespace

Comparison::Comparison(const NormalForm& a, const NormalForm& b, const DiffOptions& options)
    : a_(a), b_(b), options_(options), role_in_b_(a.role_count()) {
  for (RoleId role = 0; role < a.role_count(); ++role) role_in_b_[role] = b.FindRole(a.role(role));
}

Digest Comparison::Identity(Side side, ElementId id) const {
  const Label& label = form(side).label(id);
  return options_.ignore_weights || has_tolerance() ? label.structure : label.content;
}

bool Comparison::LabelsSeemEqual(ElementId a, ElementId b) {
  if (Identity(kA, a) != Identity(kB, b)) return false;
  return !has_tolerance() || a_.label(a).content == b_.label(b).content ||
         CompareLabels(a, b).differences.empty();
}

const LabelVerdict& Comparison::CompareLabels(ElementId a, ElementId b) {
  const auto [entry, is_new] = verdicts_.try_emplace({a_.element(a).label, b_.element(b).label});
  LabelVerdict& verdict = entry->second;
  if (!is_new) return verdict;

  const Label& x = a_.label(a);
  const Label& y = b_.label(b);
  if (x.op != y.op)
    verdict.differences.push_back({.what = "op", .a = Printable(x.op), .b = Printable(y.op)});
  auto i = x.properties.begin();
  auto j = y.properties.begin();
  while (i != x.properties.end() || j != y.properties.end()) {
    const int order = i == x.properties.end()   ? 1
                      : j == y.properties.end() ? -1
                                                : i->name.compare(j->name);
    const Property* from = order <= 0 ? &*i++ : nullptr;
    const Property* to = order >= 0 ? &*j++ : nullptr;
    CompareProperties(from, to, verdict);
  }
  return verdict;
}

void Comparison::CompareProperties(const Property* a, const Property* b, LabelVerdict& verdict) {
  const Property& either = a != nullptr ? *a : *b;
  if (!Counts(a) && !Counts(b)) {
    if (a != nullptr && b != nullptr && a->digest == b->digest && a->noise == b->noise) return;
    for (const Property* property : {a, b}) {
      if (property != nullptr && property->noise != Noise::kImplied)
        verdict.noise.insert(property->noise);
    }
    const bool same_value = a != nullptr && b != nullptr && a->digest == b->digest;
    if (!same_value && (a != nullptr ? a_ : b_).dialect().IsNoteworthy(either.name))
      verdict.noteworthy.push_back(either.name);
  } else if (Counts(a) && Counts(b) && IsTensor(*a) && IsTensor(*b)) {
    CompareTensors(*a, *b, verdict);
  } else if (!Counts(a) || !Counts(b) || a->type != b->type || a->value != b->value) {
    verdict.differences.push_back({.what = Title(either.name), .a = Show(a_, a), .b = Show(b_, b)});
  }
}

void Comparison::CompareTensors(const Property& a, const Property& b, LabelVerdict& verdict) {
  if (a.type == Type::kTensor && a.is_weight == b.is_weight && a.value == b.value) return;
  const bool is_weight = a.is_weight && b.is_weight;
  if (is_weight && options_.ignore_weights && a.shape_digest == b.shape_digest) {
    verdict.weights_ignored |= a.digest != b.digest;
    return;
  }
  const absl::StatusOr<StoredTensor> x = a_.ValueOf(a);
  const absl::StatusOr<StoredTensor> y = b_.ValueOf(b);
  status_.Update(x.status());
  status_.Update(y.status());
  if (!x.ok() || !y.ok()) return;

  Difference difference{.what = Title(a.name), .a = ToString(*x), .b = ToString(*y)};
  if (x->spec == y->spec && x->opaque == y->opaque) {
    const Equality equality = {.rtol = is_weight ? options_.weight_rtol : 0,
                               .atol = is_weight ? options_.weight_atol : 0,
                               .nans_by_bits = options_.like_tensorflow};
    if (!x->stored.is_null()) difference.elements = CompareElements(*x, *y, equality);
    if (!difference.elements) {
      verdict.weights_ignored |= a.digest != b.digest;
      if (a.digest == b.digest && a.type == Type::kTensor)
        verdict.noise.insert(Noise::kTensorEncoding);
      return;
    }
  } else if (x->spec != y->spec && is_weight) {
    difference.a = ToString(x->spec);
    difference.b = ToString(y->spec);
  } else if (difference.a == difference.b) {
    difference.a = Cat(*difference.a, " ", ShortDigest(a));
    difference.b = Cat(*difference.b, " ", ShortDigest(b));
  }
  verdict.differences.push_back(std::move(difference));
}

bool Comparison::SameSources(ElementId a, ElementId b, const Matching& matching) const {
  if (a_.sources(a).size() != b_.sources(b).size() && a_.kind(a) == Kind::kNode) return false;
  absl::InlinedVector<std::pair<RoleId, ElementId>, 4> from;
  absl::InlinedVector<std::pair<RoleId, ElementId>, 4> to;
  for (const auto [other, role] : a_.sources(a)) {
    if (role != NormalForm::kMember)
      from.emplace_back(role_in_b_[role], matching.partner(kA, other));
  }
  for (const auto [other, role] : b_.sources(b)) {
    if (role != NormalForm::kMember) to.emplace_back(role, other);
  }
  if (from == to) return true;
  std::ranges::sort(from);
  std::ranges::sort(to);
  return from == to;
}

bool Comparison::IsTorn(ElementId a, const Matching& matching) const {
  constexpr size_t kMostInputs = 8;
  const ElementId b = matching.partner(kA, a);
  // Either end may be a hub, so the edge is looked for at the other.
  const auto is_source = [&](ElementId source) {
    return b_.sources(b).size() < b_.users(source).size()
               ? std::ranges::count(b_.sources(b), source, &Edge::other) > 0
               : std::ranges::count(b_.users(source), b, &Edge::other) > 0;
  };
  return std::ranges::any_of(a_.sources(a).subspan(0, kMostInputs), [&](Edge edge) {
    return edge.role != NormalForm::kMember && a_.label(edge.other).has_weights() &&
           !matching.IsFree(kA, edge.other) && !is_source(matching.partner(kA, edge.other));
  });
}

bool Comparison::CanPair(ElementId a, ElementId b, const Matching& matching) const {
  const Label& x = a_.label(a);
  const Label& y = b_.label(b);
  const ElementId scope = a_.element(a).scope;
  const bool op_can_change = x.kind == Kind::kNode;
  return matching.IsFree(kA, a) && matching.IsFree(kB, b) && x.kind == y.kind &&
         (op_can_change || x.op == y.op) &&
         (scope == kNoElement
              ? b_.element(b).scope == kNoElement
              : !matching.IsFree(kA, scope) && matching.partner(kA, scope) == b_.element(b).scope);
}

std::string FormatProperty(const NormalForm& form, const Property& property) {
  switch (property.type) {
    case Type::kText:
      return std::string(property.value);
    case Type::kAttr:
      return FormatAttr(property.value);
    case Type::kRichAttr:
      return Cat(FormatAttr(property.value), " ", ShortDigest(property));
    case Type::kBytes:
      return Cat(Plural(std::ssize(property.value), "byte"), " ", ShortDigest(property));
    case Type::kTensor:
    case Type::kVariable:
      break;
  }
  const absl::StatusOr<StoredTensor> value = form.ValueOf(property);
  return value.ok() ? ToString(*value) : Cat("<", value.status().message(), ">");
}

}  // namespace graphkit::diff
