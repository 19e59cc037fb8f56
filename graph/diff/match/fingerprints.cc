#include "graphkit/graph/diff/match/fingerprints.h"

#include <algorithm>

#include "graphkit/graph/diff/match/origins.h"

namespace graphkit::diff {
namespace {

struct Components {
  std::vector<ElementId> order;  // Sources first.
  std::vector<int32_t> of;       // The same for elements that are on a cycle together.
};

// Tarjan's strongly connected components, with a stack of its own.
Components FindComponents(const NormalForm& form) {
  constexpr int32_t kOpen = -1;
  Components components{.of = std::vector(form.size(), kOpen)};
  std::vector<int32_t> low(form.size(), 0);
  std::vector<ElementId> open;
  struct Visit {
    ElementId id;
    int32_t number;
    size_t next_edge;
  };
  std::vector<Visit> path;
  int32_t count = 0;
  const auto enter = [&](ElementId id) {
    low[id] = ++count;
    path.push_back({.id = id, .number = count, .next_edge = 0});
    open.push_back(id);
  };
  for (ElementId root = 0; root < form.size(); ++root) {
    if (low[root] == 0) enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (const absl::Span<const Edge> edges = form.sources(visit.id);
          visit.next_edge < edges.size()) {
        const ElementId other = edges[visit.next_edge].other;
        if (low[other] == 0) {
          enter(other);  // The edge is looked at again on the way back.
          continue;
        }
        if (components.of[other] == kOpen) low[visit.id] = std::min(low[visit.id], low[other]);
        ++visit.next_edge;
        continue;
      }
      while (low[visit.id] == visit.number && components.of[visit.id] == kOpen) {
        components.of[open.back()] = visit.number;
        components.order.push_back(open.back());
        open.pop_back();
      }
      path.pop_back();
    }
  }
  return components;
}

}  // namespace

std::vector<Fingerprint> Fingerprints(const NormalForm& form) {
  std::vector<Fingerprint> prints(form.size());
  const Components components = FindComponents(form);

  const std::vector<uint64_t> origins = WeightOrigins(form);
  const auto content = [&](ElementId id) { return Mix(form.label(id).content.low, origins[id]); };
  const auto structure = [&](ElementId id) { return form.label(id).structure.low; };

  // A neighbour on the same cycle has no hash yet, and stands in with its label.
  const auto sweep = [&](ElementId id, absl::Span<const Edge> edges, Print print, auto own,
                         bool with_members) {
    uint64_t sum = 0;
    for (const auto [other, role] : edges) {
      if (role == NormalForm::kMember && !with_members) continue;
      const bool on_cycle = components.of[other] == components.of[id];
      sum += Mix(form.role(role).hash, on_cycle ? own(other) : prints[other][print]);
    }
    prints[id][print] = Mix(own(id), sum);
  };
  for (const ElementId id : components.order) {
    sweep(id, form.sources(id), kUpstream, content, true);
    sweep(id, form.sources(id), kUpstreamStructure, structure, true);
  }
  std::for_each(components.order.rbegin(), components.order.rend(), [&](ElementId id) {
    sweep(id, form.users(id), kDownstream, content, false);
    sweep(id, form.users(id), kDownstreamStructure, structure, false);
  });

  std::vector<uint64_t> colors(form.size());
  for (ElementId id = 0; id < form.size(); ++id) {
    prints[id][kBothWays] = Mix(prints[id][kUpstream], prints[id][kDownstream]);
    colors[id] = prints[id][kContent] = content(id);
    prints[id].weights = origins[id];
  }
  std::vector<uint64_t> next(form.size());
  const auto around = [&](absl::Span<const Edge> edges) {
    uint64_t sum = 0;
    for (const auto [other, role] : edges)
      sum += role == NormalForm::kMember ? 0 : Mix(form.role(role).hash, colors[other]);
    return sum;
  };
  // Rounds four and five are overwritten by the sixth.
  for (const Print print : {kWithin1, kWithin2, kWithin3, kWithin6, kWithin6, kWithin6}) {
    for (ElementId id = 0; id < form.size(); ++id) {
      next[id] = prints[id][print] =
          Mix(Mix(colors[id], around(form.sources(id))), around(form.users(id)));
    }
    colors.swap(next);
  }
  return prints;
}

}  // namespace graphkit::diff
