#include "graphkit/graph/diff/match/comparison.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/diff/normalize/values.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/graph/model/attr_data.h"

namespace graphkit::diff {
namespace {

using Type = Property::Type;
using internal::kOpaque;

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

// The size of a string that is another program's data, such as a StableHLO module; else 0.
int64_t BlobSize(const NormalForm& form, const Property& property) {
  constexpr size_t kLongestSetting = 64;
  const auto size_of = [](const std::string& text) {
    return text.size() > kLongestSetting && IsBlob(text) ? std::ssize(text) : 0;
  };
  if (property.is_weight) return 0;
  if (IsTensor(property)) {
    const absl::StatusOr<StoredTensor> value = form.ValueOf(property);
    return value.ok() && value->spec.dtype == DType::kString && value->stored.size() == 1
               ? size_of(value->stored.data<std::string>()[0])
               : 0;
  }
  if (property.type != Type::kAttr && property.type != Type::kRichAttr) return 0;
  const absl::StatusOr<AttrData> value = DecodeAttr({.view = property.value});
  const std::string* text = value.ok() ? std::get_if<std::string>(&*value) : nullptr;
  return text != nullptr ? size_of(*text) : 0;
}

std::optional<std::string> Show(const NormalForm& form, const Property* property) {
  if (property == nullptr) return std::nullopt;
  if (const int64_t size = BlobSize(form, *property); size > 0)
    return Cat(Plural(size, "byte"), kOpaque, ShortDigest(*property));
  const bool is_default =
      property->noise == Noise::kImplied || property->noise == Noise::kDefaultAttr;
  return Cat(FormatProperty(form, *property), is_default ? " (default)" : "");
}

// The name that a person gave it. A variable's key is often only a position.
absl::string_view GivenName(const NormalForm& form, ElementId id) {
  const Property* name = form.kind(id) == Kind::kVariable ? form.label(id).Find("(name)") : nullptr;
  return name != nullptr ? name->value : form.element(id).name;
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
    // One op's default may be what the other has to spell out.
    const bool is_same =
        from != nullptr && to != nullptr && !IsTensor(*from) && from->value == to->value;
    if (x.op == y.op || !is_same) CompareProperties(from, to, verdict);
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
  if (a.type == Type::kTensor && a.is_weight == b.is_weight && a.value == b.value &&
      a.digest == b.digest && a.elements == b.elements)
    return;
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

  if (a.digest != b.digest && BlobSize(a_, a) + BlobSize(b_, b) > 0) {
    verdict.differences.push_back({.what = Title(a.name), .a = Show(a_, &a), .b = Show(b_, &b)});
    return;
  }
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
  if (!namings_[kA].empty() && (namings_[kA][a].has_namesake || namings_[kB][b].has_namesake) &&
      namings_[kA][a].stem != namings_[kB][b].stem)
    return false;
  return matching.IsFree(kA, a) && matching.IsFree(kB, b) && x.kind == y.kind &&
         (op_can_change || x.op == y.op) &&
         (scope == kNoElement
              ? b_.element(b).scope == kNoElement
              : !matching.IsFree(kA, scope) && matching.partner(kA, scope) == b_.element(b).scope);
}

void Comparison::KeepNamesakes(bool on) {
  namings_ = {};
  if (!on) return;
  const auto key = [&](Side side, ElementId id) {
    const NormalForm& of = form(side);
    return Mix(of.label(id).family.low, of.kind(id) == Kind::kVariable
                                            ? Digest::Of(GivenName(of, id)).low
                                            : of.name_hash(id));
  };
  for (const Side side : {kA, kB}) {
    const Side other = side == kA ? kB : kA;
    absl::flat_hash_set<uint64_t> names(form(other).size());
    for (ElementId id = 0; id < form(other).size(); ++id) names.insert(key(other, id));
    std::string stem;
    for (ElementId id = 0; id < form(side).size(); ++id) {
      stem.clear();
      std::ranges::copy_if(GivenName(form(side), id), std::back_inserter(stem),
                           [](char c) { return c != '_' && !absl::ascii_isdigit(c); });
      namings_[side].push_back(
          {.stem = Digest::Of(stem).low,
           .has_namesake = CanBeRenamed(form(side).kind(id)) && names.contains(key(side, id))});
    }
  }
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
