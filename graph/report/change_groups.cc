#include "graphkit/graph/report/change_groups.h"

#include <algorithm>

namespace graphkit {
namespace {

using Reason = ChangeGroup::Reason;

// A few are easier to read one by one, and a few changed tensors deserve their details.
size_t SmallestGroup(Reason reason) { return reason == Reason::kOnlyValues ? 5 : 3; }

struct Key {
  Reason reason;
  std::string text;
};

Key KeyOf(const Change& change) {
  const std::string kind = Cat(static_cast<int>(change.type), static_cast<int>(change.part), " ");
  if (change.type != Change::Type::kChanged) {
    const size_t slash = NameOf(change).find('/');
    if (slash == std::string::npos) return {Reason::kSameDifferences, kind + change.detail};
    return {Reason::kSameScope, kind + NameOf(change).substr(0, slash)};
  }
  if (change.differences.size() == 1 && change.differences[0].elements &&
      change.differences[0].elements->total > 1) {
    return {Reason::kOnlyValues, kind};
  }
  std::string text = kind + (change.part == Part::kVariable ? "" : change.detail);
  for (const Difference& d : change.differences) {
    text += Cat("\n", d.what, "\n", d.a.value_or(""), "\n", d.b.value_or(""));
    if (d.elements && d.elements->total > 1)
      text += NameOf(change);  // The texts show only the first elements.
  }
  return {Reason::kSameDifferences, text};
}

std::string CommonScope(const std::vector<const Change*>& changes) {
  std::string scope = NameOf(*changes[0]);
  for (const Change* change : changes)
    scope.erase(std::ranges::mismatch(scope, NameOf(*change)).in1, scope.end());
  return scope.substr(0, scope.rfind('/') + 1);
}

}  // namespace

std::vector<ChangeGroup> GroupChanges(const std::vector<const Change*>& changes) {
  std::vector<ChangeGroup> candidates;
  std::vector<size_t> candidate_of;
  absl::flat_hash_map<std::pair<Reason, std::string>, size_t> by_key;
  for (const Change* change : changes) {
    Key key = KeyOf(*change);
    const auto [found, is_new] =
        by_key.try_emplace({key.reason, std::move(key.text)}, candidates.size());
    if (is_new) candidates.push_back({.reason = key.reason});
    candidates[found->second].changes.push_back(change);
    candidate_of.push_back(found->second);
  }

  std::vector<ChangeGroup> groups;
  for (size_t i = 0; i < changes.size(); ++i) {
    const ChangeGroup& candidate = candidates[candidate_of[i]];
    if (candidate.changes.size() < SmallestGroup(candidate.reason)) {
      groups.push_back({.changes = {changes[i]}});
    } else if (candidate.changes[0] == changes[i]) {
      groups.push_back(candidate);
      if (candidate.reason == Reason::kSameScope)
        groups.back().scope = CommonScope(candidate.changes);
    }
  }
  return groups;
}

}  // namespace graphkit
