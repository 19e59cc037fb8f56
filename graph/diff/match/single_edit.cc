#include "graphkit/graph/diff/match/single_edit.h"

#include <algorithm>
#include <map>

#include "graphkit/graph/diff/match/isomorphism.h"

namespace graphkit::diff {
namespace {

// Attempts times elements: a second or so.
constexpr int64_t kMostWork = 2'000'000;

// For each node, a hash of the whole form with that node blanked. It sums what each element sees
// one edge away, so a node's hash differs from the total only in the terms of its neighbours.
std::vector<uint64_t> HashesWithEachBlanked(const Comparison& comparison, Side side) {
  const NormalForm& form = comparison.form(side);
  const auto label = [&](ElementId id) { return comparison.Identity(side, id).low; };
  const auto seen = [&](RoleId role, bool is_source, uint64_t other) {
    return Mix(form.role(role).hash + is_source, other);
  };
  std::vector<uint64_t> views(form.size(), 0);
  uint64_t total = 0;
  for (ElementId id = 0; id < form.size(); ++id) {
    for (const auto [other, role] : form.sources(id)) views[id] += seen(role, true, label(other));
    for (const auto [other, role] : form.users(id)) views[id] += seen(role, false, label(other));
    total += Mix(label(id), views[id]);
  }

  std::vector<uint64_t> hashes(form.size(), total);
  for (ElementId id = 0; id < form.size(); ++id) {
    std::map<ElementId, uint64_t> changes = {{id, -views[id]}};
    for (const auto [other, role] : form.sources(id)) {
      if (other != id) changes[other] -= seen(role, false, label(id));
    }
    for (const auto [other, role] : form.users(id)) {
      if (other == id) continue;
      changes[other] += seen(role, true, 0) - seen(role, true, label(id));
      changes[id] += seen(role, false, label(other));
    }
    for (const auto& [other, change] : changes) {
      hashes[id] += Mix(other == id ? 0 : label(other), views[other] + change) -
                    Mix(label(other), views[other]);
    }
  }
  return hashes;
}

}  // namespace

std::optional<Matching> FindSingleEdit(Comparison& comparison, const Matching& guess) {
  const ElementId size = comparison.form(kA).size();
  if (size != comparison.form(kB).size()) return std::nullopt;
  const auto differs = [&](Side side, ElementId id) {
    const ElementId a = side == kA ? id : guess.partner(kB, id);
    const ElementId b = side == kB ? id : guess.partner(kA, id);
    return guess.IsFree(side, id) || !comparison.IsUnchanged(a, b, guess);
  };
  const std::array hashes = {HashesWithEachBlanked(comparison, kA),
                             HashesWithEachBlanked(comparison, kB)};
  std::array<std::vector<ElementId>, 2> nodes;
  for (const Side side : {kA, kB}) {
    for (ElementId id = 0; id < size; ++id) {
      if (comparison.form(side).kind(id) == Kind::kNode) nodes[side].push_back(id);
    }
    std::ranges::stable_partition(nodes[side], [&](ElementId id) { return differs(side, id); });
  }
  absl::flat_hash_map<uint64_t, std::vector<ElementId>> in_b;
  for (const ElementId b : nodes[kB]) in_b[hashes[kB][b]].push_back(b);

  int64_t work = 0;
  for (const ElementId a : nodes[kA]) {
    for (const ElementId b : in_b[hashes[kA][a]]) {
      Isomorphism found = FindIsomorphism(comparison, Names::kMayDiffer, guess, {a, b});
      if (found.matching) return std::move(found.matching);
      if (work += size; work > kMostWork || found.gave_up) return std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace graphkit::diff
