// Matching tries the cheapest ways first, and stops at one that leaves no difference: elements in
// their order, then by name, then by an exact search for an isomorphism. If there is none, the
// models differ, and the job is to find a short report. Elements are then paired greedily by
// similarity, once starting from the names and once without them, and a local search improves each
// pairing. Neither parts an element from its namesake for the sake of a shorter report. If one edit
// could explain everything, that edit is searched for exactly.
#include "graphkit/graph/diff/match/match.h"

#include <algorithm>
#include <future>

#include "absl/cleanup/cleanup.h"
#include "graphkit/graph/diff/match/isomorphism.h"
#include "graphkit/graph/diff/match/local_search.h"
#include "graphkit/graph/diff/match/similarity.h"
#include "graphkit/graph/diff/match/single_edit.h"
#include "graphkit/graph/diff/match/sole_holders.h"

namespace graphkit::diff {
namespace {

// The size of the report that a matching leads to.
struct Cost {
  friend auto operator<=>(const Cost&, const Cost&) = default;

  int64_t edits = 0;
  int64_t torn = 0;
  int64_t renames = 0;
};

Cost CostOf(Comparison& comparison, const Matching& matching) {
  const NormalForm& a = comparison.form(kA);
  const NormalForm& b = comparison.form(kB);
  Cost cost{.edits = b.size()};
  for (ElementId id = 0; id < a.size(); ++id) {
    const ElementId partner = matching.partner(kA, id);
    if (partner == kNoElement) {
      ++cost.edits;
      continue;
    }
    if (!comparison.SameSources(id, partner, matching)) {
      cost.torn += comparison.IsTorn(id, matching) ? 1 : 0;
    } else if (comparison.LabelsSeemEqual(id, partner)) {
      --cost.edits;
    }
    if (a.name_hash(id) == b.name_hash(partner)) continue;  // Which spares reading the names.
    if (CanBeRenamed(a.kind(id)) && a.element(id).name != b.element(partner).name) ++cost.renames;
  }
  return cost;
}

// No matching can do with fewer edits than there are labels that only one side has.
int64_t FewestEdits(const Comparison& comparison) {
  absl::flat_hash_map<uint64_t, int64_t> surplus;
  for (const Side side : {kA, kB}) {
    for (ElementId id = 0; id < comparison.form(side).size(); ++id)
      surplus[comparison.Identity(side, id).low] += side == kA ? 1 : -1;
  }
  std::array<int64_t, 2> totals = {0, 0};
  for (const auto& [label, count] : surplus) totals[count > 0 ? kA : kB] += std::abs(count);
  return std::max(totals[kA], totals[kB]);
}

// Equal models usually come out of normalising in the same order, and then need no search at all.
std::optional<Matching> MatchInOrder(Comparison& comparison) {
  const NormalForm& a = comparison.form(kA);
  const NormalForm& b = comparison.form(kB);
  if (a.size() != b.size()) return std::nullopt;
  Matching matching(a, b);
  for (ElementId id = 0; id < a.size(); ++id) {
    if (a.name_hash(id) != b.name_hash(id) || !comparison.CanPair(id, id, matching))
      return std::nullopt;
    matching.Pair(id, id);
  }
  return CostOf(comparison, matching) == Cost{} ? std::optional(std::move(matching)) : std::nullopt;
}

struct ByName {
  Matching matching;
  bool ambiguous = false;  // Some name has several holders, who are left unpaired.
};

ByName MatchByName(const Comparison& comparison) {
  const NormalForm& a = comparison.form(kA);
  const NormalForm& b = comparison.form(kB);
  ByName result{.matching = Matching(a, b)};
  SoleHolders holders(a.size());
  bool any = false;
  for (ElementId id = 0; id < a.size(); ++id) result.ambiguous |= holders.AddA(a.name_hash(id), id);
  for (ElementId id = 0; id < b.size(); ++id) any |= holders.AddB(b.name_hash(id), id);
  for (ElementId id = 0; any && id < a.size(); ++id) {
    const ElementId partner = holders.Partner(a.name_hash(id));
    if (partner != kNoElement && comparison.CanPair(id, partner, result.matching))
      result.matching.Pair(id, partner);
  }
  return result;
}

// Names are the best guide, unless they have shifted; so both are tried.
Matching MatchUnequal(Comparison& comparison, Matching best) {
  const int64_t fewest = std::max<int64_t>(FewestEdits(comparison), 1);
  if (CostOf(comparison, best).edits <= fewest) return best;

  auto of_b = std::async([&] { return Fingerprints(comparison.form(kB)); });
  const BothFingerprints prints = {Fingerprints(comparison.form(kA)), of_b.get()};
  const auto complete = [&](Matching& matching) {
    MatchBySimilarity(comparison, prints, matching);
    SearchLocally(comparison, matching);
    return CostOf(comparison, matching);
  };
  comparison.KeepNamesakes(!comparison.options().ignore_names);
  const absl::Cleanup release = [&] { comparison.KeepNamesakes(false); };
  Cost cost = complete(best);
  if (cost <= Cost{.edits = fewest}) return best;
  Matching by_structure(comparison.form(kA), comparison.form(kB));
  if (const Cost other = complete(by_structure); other < cost) {
    best = std::move(by_structure);
    cost = other;
  }
  comparison.KeepNamesakes(false);
  return fewest == 1 && cost.edits > 1 ? FindSingleEdit(comparison, best).value_or(best) : best;
}

}  // namespace

absl::StatusOr<Matching> Match(Comparison& comparison) {
  const DiffOptions& options = comparison.options();
  if (std::optional<Matching> in_order = MatchInOrder(comparison)) return *std::move(in_order);
  ByName by_name = MatchByName(comparison);
  if (options.like_tensorflow || CostOf(comparison, by_name.matching) == Cost{})
    return std::move(by_name.matching);

  bool undecided = false;
  for (const Names names : {Names::kMustAgree, Names::kMayDiffer}) {
    if (names == Names::kMustAgree && !by_name.ambiguous) continue;
    Isomorphism found = FindIsomorphism(comparison, names, by_name.matching);
    if (found.matching) return *std::move(found.matching);
    if (options.ignore_names == (names == Names::kMayDiffer)) undecided = found.gave_up;
  }

  Matching best = MatchUnequal(comparison, std::move(by_name.matching));
  if (const Cost cost = CostOf(comparison, best);
      undecided && (cost.edits > 0 || (cost.renames > 0 && !options.ignore_names))) {
    return absl::ResourceExhaustedError(
        Cat("undecided: the search for a pairing of their nodes used up its budget of ",
            Plural(options.search_budget, "step")));
  }
  return best;
}

}  // namespace graphkit::diff
