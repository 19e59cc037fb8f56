#include "graphkit/graph/diff/classify/wiring.h"

#include <algorithm>
#include <map>
#include <set>

namespace graphkit::diff {
namespace {

struct Reference {
  // The same on both sides for paired elements: B's id, or for what only A has, A's id inverted.
  std::pair<ElementId, std::string> identity;
  std::string role;
  std::string text;
  bool is_lone_variable;
};
using References = std::array<std::vector<Reference>, 2>;

Reference Describe(const NormalForm& form, const Matching& matching, Side side, Edge edge) {
  const bool free = matching.IsFree(side, edge.other);
  const Role& role = form.role(edge.role);
  const Kind kind = form.kind(edge.other);
  const ElementId in_b = side == kB ? edge.other
                         : free     ? ~edge.other
                                    : matching.partner(kA, edge.other);
  return {.identity = {in_b, role.port},
          .role = Printable(role.name),
          .text = Cat(Printable(form.element(edge.other).source_name), role.port.empty() ? "" : ":",
                      Printable(role.port), kind == Kind::kExternal ? " (not in the graph)" : ""),
          .is_lone_variable = free && kind == Kind::kVariable};
}

// Takes out the references that both sides have, and returns whether they were in the same order.
bool DropCommon(References& references) {
  using Identity = decltype(Reference::identity);
  std::map<Identity, std::array<int, 2>> counts;
  for (const Side side : {kA, kB}) {
    for (const Reference& reference : references[side]) ++counts[reference.identity][side];
  }
  for (auto& [identity, count] : counts) count.fill(std::min(count[kA], count[kB]));
  std::array<std::vector<Identity>, 2> common;
  for (const Side side : {kA, kB}) {
    std::erase_if(references[side], [&](const Reference& reference) {
      if (counts[reference.identity][side]-- <= 0) return false;
      common[side].push_back(reference.identity);
      return true;
    });
  }
  return common[kA] == common[kB];
}

// What went and what came in one role make one line.
void Report(const References& references, std::vector<Difference>& differences) {
  const auto& [gone, come] = references;
  std::multimap<absl::string_view, const Reference*> waiting;
  std::map<absl::string_view, int> lost;
  for (const Reference& reference : come) waiting.emplace(reference.role, &reference);
  for (const Reference& reference : gone) ++lost[reference.role];
  std::set<const Reference*> told;
  for (const Reference& from : gone) {
    // Of a set, such as the control inputs, no member takes the place of another.
    const auto [first, end] = waiting.equal_range(from.role);
    if (lost[from.role] == 1 && first != end && std::next(first) == end) {
      const Reference& to = *first->second;
      const char* remark = from.text == to.text ? " (another of that name)" : "";
      differences.push_back({.what = from.role, .a = from.text, .b = to.text + remark});
      told.insert(&to);
    } else if (!from.is_lone_variable) {
      differences.push_back({.what = from.role, .a = from.text});
    }
  }
  for (const Reference& to : come) {
    if (!to.is_lone_variable && !told.contains(&to))
      differences.push_back({.what = to.role, .b = to.text});
  }
}

// Roles that differ only in a final number, "input 0" and "input 1", by the length of that number
// and then its digits, which is their order.
using List = std::map<std::pair<size_t, std::string>, References>;

// A list that only gained or lost entries is told as that, not as a change to every later place.
bool ReportAsInsertions(const List& list, std::vector<Difference>& differences) {
  References all;
  for (const auto& [place, references] : list) {
    for (const Side side : {kA, kB})
      std::ranges::copy(references[side], std::back_inserter(all[side]));
  }
  if (list.size() == 1 || all[kA].size() == all[kB].size() || !DropCommon(all)) return false;
  Report(all, differences);
  return true;
}

}  // namespace

std::vector<Difference> WiringDifferences(const Comparison& comparison, const Matching& matching,
                                          ElementId a, ElementId b) {
  std::map<std::string, List> lists;
  for (const Side side : {kA, kB}) {
    const NormalForm& form = comparison.form(side);
    for (const Edge edge : form.sources(side == kA ? a : b)) {
      if (edge.role == NormalForm::kMember) continue;
      const std::string& role = form.role(edge.role).name;
      const size_t digits = role.find_last_not_of("0123456789") + 1;
      lists[role.substr(0, digits)][{role.size(), role}][side].push_back(
          Describe(form, matching, side, edge));
    }
  }
  std::vector<Difference> differences;
  for (auto& [name, list] : lists) {
    if (ReportAsInsertions(list, differences)) continue;
    for (auto& [place, references] : list) {
      DropCommon(references);
      Report(references, differences);
    }
  }
  return differences;
}

absl::flat_hash_set<ElementId> Rewiring::Behind(Side side, ElementId id) {
  absl::flat_hash_set<ElementId> seen;
  absl::flat_hash_set<ElementId> found;
  for (std::vector pending = {id}; !pending.empty() && budget_ > 0;) {
    const ElementId next = pending.back();
    pending.pop_back();
    for (const auto [source, role] : comparison_.form(side).sources(next)) {
      --budget_;
      if (role == NormalForm::kMember) continue;
      if (matching_.IsFree(side, source)) {
        if (seen.insert(source).second) pending.push_back(source);
      } else {
        found.insert(side == kB ? source : matching_.partner(kA, source));
      }
    }
  }
  return found;
}

bool Rewiring::IsImplied(ElementId a, ElementId b) {
  struct Source {
    std::pair<size_t, absl::string_view>
        place;                // Shorter roles first, so "input 9" precedes "input 10".
    ElementId id;             // In B, unless it is unpaired.
    const std::string* port;  // Null if it is unpaired.
  };
  std::array<std::vector<Source>, 2> sources;
  std::array<absl::flat_hash_set<ElementId>, 2> paired;
  for (const Side side : {kA, kB}) {
    const NormalForm& form = comparison_.form(side);
    for (const auto [source, role_id] : form.sources(side == kA ? a : b)) {
      if (role_id == NormalForm::kMember) continue;
      const Role& role = form.role(role_id);
      const bool is_free = matching_.IsFree(side, source);
      const ElementId id = is_free || side == kB ? source : matching_.partner(kA, source);
      sources[side].push_back({{role.name.size(), role.name}, id, is_free ? nullptr : &role.port});
      if (!is_free) paired[side].insert(id);
    }
  }
  // An unpaired source stands for one behind it that the other side reads directly, if it can for
  // the one in its own place.
  std::array<std::vector<Source>, 2> resolved;
  for (const Side side : {kA, kB}) {
    const Side other = side == kA ? kB : kA;
    std::multimap<std::pair<size_t, absl::string_view>, ElementId> missed;
    for (const Source& source : sources[other]) {
      if (source.port != nullptr && !paired[side].contains(source.id))
        missed.emplace(source.place, source.id);
    }
    for (Source source : sources[side]) {
      if (source.port == nullptr) {
        const absl::flat_hash_set<ElementId> behind =
            missed.empty() ? absl::flat_hash_set<ElementId>() : Behind(side, source.id);
        const auto is_behind = [&](const auto& entry) {
          return --budget_ > 0 && behind.contains(entry.second);
        };
        auto found = missed.find(source.place);
        if (budget_ > 0 && (found == missed.end() || !is_behind(*found)))
          found = std::ranges::find_if(missed, is_behind);
        if (budget_ <= 0 || found == missed.end()) continue;
        source.id = found->second;
        missed.erase(found);
      }
      resolved[side].push_back(source);
    }
    std::ranges::sort(resolved[side], {},
                      [](const Source& source) { return std::pair(source.place, source.id); });
  }
  // Unless a list grew or shrank, each must also be where it was.
  const bool may_shift = sources[kA].size() != sources[kB].size();
  return std::ranges::equal(resolved[kA], resolved[kB], [&](const Source& x, const Source& y) {
    return x.id == y.id && (may_shift || x.place == y.place) &&
           (x.port == nullptr || y.port == nullptr || *x.port == *y.port);
  });
}

}  // namespace graphkit::diff
