#include "graphkit/graph/diff/match/isomorphism.h"

#include <algorithm>

#include "graphkit/graph/diff/match/partition.h"

namespace graphkit::diff {
namespace {

class Search {
 public:
  Search(Comparison& comparison, Partition& partition, const Matching& hints, ElementId blank)
      : comparison_(comparison),
        partition_(partition),
        hints_(hints),
        blank_(blank),
        a_(comparison.form(kA)) {}

  bool gave_up() const { return gave_up_; }

  // True if every cell has come down to one pair.
  bool Run() {
    if (!NewPairsAgree(0)) return false;
    // Choices in one group have no bearing on another, and any way to pair a group is as good as
    // any other, so a finished group is never revisited. Within a tolerance that does not hold.
    std::vector<bool> grouped(a_.size(), false);
    std::vector<ElementId> all;
    for (ElementId id = 0; id < a_.size(); ++id) {
      if (grouped[id] || IsSettled(id)) continue;
      const std::vector<ElementId> group = UnsettledGroup(id, grouped);
      if (comparison_.has_tolerance()) {
        all.insert(all.end(), group.begin(), group.end());
      } else if (!Settle(group)) {
        return false;
      }
    }
    return Settle(all);
  }

 private:
  struct Choice {
    size_t index;
    int32_t cell_count;
    ElementId first;
    std::optional<std::vector<ElementId>> untried;  // Listed only once the first has failed.
  };

  bool IsSettled(ElementId a) const {
    return partition_.members(kA, partition_.cell_of(kA, a)).size() == 1;
  }

  bool HintFits(ElementId a) const {
    return !hints_.IsFree(kA, a) &&
           partition_.cell_of(kB, hints_.partner(kA, a)) == partition_.cell_of(kA, a);
  }

  // The unsettled elements that are connected to `seed` through unsettled ones; those with hints
  // first.
  std::vector<ElementId> UnsettledGroup(ElementId seed, std::vector<bool>& grouped) const {
    std::vector<ElementId> group = {seed};
    grouped[seed] = true;
    for (size_t i = 0; i < group.size(); ++i) {
      for (const absl::Span<const Edge> edges : {a_.sources(group[i]), a_.users(group[i])}) {
        for (const Edge edge : edges) {
          if (grouped[edge.other] || IsSettled(edge.other)) continue;
          grouped[edge.other] = true;
          group.push_back(edge.other);
        }
      }
    }
    std::ranges::stable_partition(group, [&](ElementId id) { return HintFits(id); });
    return group;
  }

  // Of the partners that are open to `a`, one that no other element has a hint for, if it is near.
  ElementId FirstCandidate(ElementId a) const {
    if (HintFits(a)) return hints_.partner(kA, a);
    constexpr size_t kMostLooks = 64;
    const absl::Span<const ElementId> candidates =
        partition_.members(kB, partition_.cell_of(kA, a)).subspan(0, kMostLooks);
    const auto* unclaimed = std::ranges::find_if(candidates, [&](ElementId b) {
      return hints_.IsFree(kB, b) || !HintFits(hints_.partner(kB, b));
    });
    return unclaimed != candidates.end() ? *unclaimed : candidates[0];
  }

  // Colours cannot express a tolerance, so weights are checked as soon as they are paired.
  bool NewPairsAgree(int32_t old_cell_count) {
    const auto agrees = [&](int32_t cell) {
      const absl::Span<const ElementId> members = partition_.members(kA, cell);
      return members.size() > 1 || members[0] == blank_ ||
             comparison_.LabelsSeemEqual(members[0], partition_.members(kB, cell)[0]);
    };
    for (int32_t cell = old_cell_count;
         comparison_.has_tolerance() && cell < partition_.cell_count(); ++cell) {
      if (!agrees(cell) || !agrees(partition_.parent(cell))) return false;
    }
    return true;
  }

  bool Settle(const std::vector<ElementId>& todo) {
    std::vector<Choice> choices;
    for (size_t index = 0; index < todo.size(); ++index) {
      if (IsSettled(todo[index])) continue;
      ElementId b = FirstCandidate(todo[index]);
      choices.push_back({.index = index, .cell_count = partition_.cell_count(), .first = b});
      for (int64_t before = partition_.work();
           !partition_.Individualize(todo[index], b) || !NewPairsAgree(choices.back().cell_count);
           before = partition_.work()) {
        b = Backtrack(todo, choices);
        wasted_ += partition_.work() - before;
        if (b == kNoElement) return false;
        gave_up_ = wasted_ > comparison_.options().search_budget;
        if (gave_up_) return false;
        index = choices.back().index;
      }
    }
    return true;
  }

  // Goes back to the latest choice that has an alternative, and returns that.
  ElementId Backtrack(const std::vector<ElementId>& todo, std::vector<Choice>& choices) {
    for (; !choices.empty(); choices.pop_back()) {
      Choice& choice = choices.back();
      partition_.Undo(choice.cell_count);
      if (!choice.untried) {
        const auto members = partition_.members(kB, partition_.cell_of(kA, todo[choice.index]));
        std::erase(choice.untried.emplace(members.begin(), members.end()), choice.first);
        wasted_ += std::ssize(members);
      }
      if (choice.untried->empty()) continue;
      const ElementId next = choice.untried->back();
      choice.untried->pop_back();
      return next;
    }
    return kNoElement;
  }

  Comparison& comparison_;
  Partition& partition_;
  const Matching& hints_;
  const ElementId blank_;
  const NormalForm& a_;
  int64_t wasted_ = 0;
  bool gave_up_ = false;
};

}  // namespace

Isomorphism FindIsomorphism(Comparison& comparison, Names names, const Matching& hints,
                            Blanks blanks) {
  const NormalForm& a = comparison.form(kA);
  const NormalForm& b = comparison.form(kB);
  const auto color = [&](Side side, ElementId id) -> uint64_t {
    if (id == blanks[side]) return 0;
    return Mix(comparison.Identity(side, id).low,
               names == Names::kMustAgree ? comparison.form(side).name_hash(id) : 0);
  };
  // Most pairs of different models are told apart by their colours alone.
  uint64_t imbalance = 0;
  for (ElementId id = 0; id < std::min(a.size(), b.size()); ++id)
    imbalance += color(kA, id) - color(kB, id);
  if (a.size() != b.size() || imbalance != 0) return {};

  Partition partition({&a, &b}, blanks);
  Search search(comparison, partition, hints, blanks[kA]);
  if (!partition.Start(color) || !search.Run()) return {.gave_up = search.gave_up()};
  Matching matching(a, b);
  for (int32_t cell = 0; cell < partition.cell_count(); ++cell) {
    matching.Pair(partition.members(kA, cell)[0], partition.members(kB, cell)[0]);
  }
  return {.matching = std::move(matching)};
}

}  // namespace graphkit::diff
