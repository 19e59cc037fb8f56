#include "graphkit/graph/diff/match/local_search.h"

#include <algorithm>
#include <tuple>

#include "absl/container/flat_hash_set.h"

namespace graphkit::diff {
namespace {

// Work on a hub is kept from growing with the square of its edges.
constexpr size_t kMostEdges = 32;
constexpr int kMostRounds = 8;

class LocalSearch {
 public:
  LocalSearch(Comparison& comparison, Matching& matching)
      : comparison_(comparison),
        matching_(matching),
        a_(comparison.form(kA)),
        b_(comparison.form(kB)) {
    for (ElementId a = 0; a < a_.size(); ++a) {
      if (a_.sources(a).size() > kMostEdges && !matching_.IsFree(kA, a)) AddHub(a);
    }
  }

  // Returns whether anything got better.
  bool Round() {
    bool improved = false;
    for (ElementId a = 0; a < a_.size(); ++a) {
      if (IsUnchanged(a)) continue;
      for (const auto& [from, to] : Moves(a)) improved |= Try(from, to);
    }
    return improved;
  }

 private:
  using Move = std::pair<ElementId, ElementId>;

  // Comparing all of a hub's sources after each move would cost their square. So its differences
  // are counted once, and each move updates the count. A hub itself never moves.
  void AddHub(ElementId hub) {
    const ElementId partner = matching_.partner(kA, hub);
    int64_t surplus = 0;
    for (const auto [source, role] : b_.sources(partner)) {
      if (role == NormalForm::kMember) continue;
      hub_edges_.insert({hub, source, b_.role(role).hash});
      ++surplus;
    }
    int64_t differences = comparison_.LabelsSeemEqual(hub, partner) ? 0 : 1;
    for (const auto [source, role] : a_.sources(hub)) {
      if (role == NormalForm::kMember) continue;
      differences += IsLost(hub, source, role) ? 1 : 0;
      --surplus;
    }
    hub_differences_[hub] = differences + std::abs(surplus);
  }

  bool IsLost(ElementId hub, ElementId source, RoleId role) const {
    return !hub_edges_.contains({hub, matching_.partner(kA, source), a_.role(role).hash});
  }

  // Adds `step` to the count of each hub, for each of its edges to `source` that B lacks.
  void CountLostEdges(ElementId source, int step) {
    for (const auto [user, role] : a_.users(source)) {
      const auto hub = hub_differences_.find(user);
      if (hub != hub_differences_.end() && role != NormalForm::kMember &&
          IsLost(user, source, role))
        hub->second += step;
    }
  }

  bool IsUnchanged(ElementId a) {
    if (const auto hub = hub_differences_.find(a); hub != hub_differences_.end())
      return hub->second == 0;
    const ElementId b = matching_.partner(kA, a);
    return b != kNoElement && comparison_.IsUnchanged(a, b, matching_);
  }

  // What `a` adds to the edits, if every element of B is counted as added to begin with.
  int Edits(ElementId a) {
    if (IsUnchanged(a)) return -1;
    return matching_.IsFree(kA, a) || comparison_.IsTorn(a, matching_) ? 1 : 0;
  }

  // For `a`, the places beside its neighbours' partners; for its sources, those of its own partner.
  std::vector<Move> Moves(ElementId a) const {
    std::vector<Move> moves;
    const auto add = [&](ElementId from, RoleId role, absl::Span<const Edge> edges) {
      for (const Edge edge : edges.subspan(0, kMostEdges)) {
        if (role != NormalForm::kMember && b_.role(edge.role).name_hash == a_.role(role).name_hash)
          moves.emplace_back(from, edge.other);
      }
    };
    for (const auto [source, role] : a_.sources(a).subspan(0, kMostEdges)) {
      if (!matching_.IsFree(kA, source)) add(a, role, b_.users(matching_.partner(kA, source)));
      if (!matching_.IsFree(kA, a)) add(source, role, b_.sources(matching_.partner(kA, a)));
    }
    for (const auto [user, role] : a_.users(a).subspan(0, kMostEdges)) {
      if (!matching_.IsFree(kA, user)) add(a, role, b_.sources(matching_.partner(kA, user)));
    }
    return moves;
  }

  bool IsMovable(ElementId a) const {
    const Kind kind = a_.kind(a);
    return kind != Kind::kFunction && !HasKey(kind) && a_.users(a).size() <= kMostEdges &&
           a_.sources(a).size() <= kMostEdges;
  }

  // After a node is inserted, calling its predecessor "changed" into it would spare all its users
  // an edit, and tell a false story.
  bool IsWorthKeeping(ElementId a, ElementId instead) {
    if (!IsUnchanged(a)) return false;
    return a_.element(a).name == b_.element(matching_.partner(kA, a)).name ||
           instead == kNoElement || !comparison_.LabelsSeemEqual(a, instead);
  }

  void PairIfPossible(ElementId a, ElementId b) {
    if (a != kNoElement && b != kNoElement && comparison_.CanPair(a, b, matching_))
      matching_.Pair(a, b);
  }

  // Pairs `a` with `b`, and their old partners with each other.
  bool Try(ElementId a, ElementId b) {
    const ElementId old_b = matching_.partner(kA, a);
    const ElementId rival = matching_.partner(kB, b);
    if (old_b == b || !IsMovable(a) || (rival != kNoElement && !IsMovable(rival))) return false;
    if (IsWorthKeeping(a, b) || (rival != kNoElement && IsWorthKeeping(rival, old_b))) return false;
    std::vector<ElementId> affected;
    for (const ElementId moved : {a, rival}) {
      if (moved == kNoElement) continue;
      affected.push_back(moved);
      for (const Edge edge : a_.users(moved)) {
        if (edge.role != NormalForm::kMember) affected.push_back(edge.other);
      }
    }
    std::ranges::sort(affected);
    affected.erase(std::ranges::unique(affected).begin(), affected.end());
    const auto edits = [&] {
      int sum = 0;
      for (const ElementId id : affected) sum += Edits(id);
      return sum;
    };
    const auto assign = [&](ElementId for_a, ElementId for_rival) {
      for (const ElementId moved : {a, rival}) {
        if (moved == kNoElement) continue;
        CountLostEdges(moved, -1);
        if (!matching_.IsFree(kA, moved)) matching_.Unpair(moved);
      }
      PairIfPossible(a, for_a);
      PairIfPossible(rival, for_rival);
      for (const ElementId moved : {a, rival}) {
        if (moved != kNoElement) CountLostEdges(moved, 1);
      }
    };

    const int before = edits();
    assign(b, old_b);
    if (edits() < before) return true;
    assign(old_b, b);
    return false;
  }

  Comparison& comparison_;
  Matching& matching_;
  const NormalForm& a_;
  const NormalForm& b_;
  // By the hub in A: a source of its partner, and the hash of the role.
  absl::flat_hash_set<std::tuple<ElementId, ElementId, uint64_t>> hub_edges_;
  absl::flat_hash_map<ElementId, int64_t> hub_differences_;
};

}  // namespace

void SearchLocally(Comparison& comparison, Matching& matching) {
  LocalSearch search(comparison, matching);
  for (int round = 0; round < kMostRounds && search.Round(); ++round) {
  }
}

}  // namespace graphkit::diff
