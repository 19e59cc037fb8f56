#include "graphkit/graph/diff/wiring.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"

namespace graphkit::diff {
namespace {

struct Reference {
  // The same on both sides for paired elements: B's id, or for what only A has, A's id inverted.
  std::pair<ElementId, std::string> identity;
  std::string text;
  bool is_lone_variable;
};
using References = std::array<std::vector<Reference>, 2>;

Reference Describe(const NormalForm& form, const Matching& matching, Side side, Edge edge) {
  const bool free = matching.IsFree(side, edge.other);
  const std::string& port = form.role(edge.role).port;
  const Kind kind = form.kind(edge.other);
  return {.identity = {side == kB ? edge.other
                       : free     ? ~edge.other
                                  : matching.partner(kA, edge.other),
                       port},
          .text = Cat(Printable(form.element(edge.other).source_name), port.empty() ? "" : ":",
                      Printable(port), kind == Kind::kExternal ? " (not in the graph)" : ""),
          .is_lone_variable = free && kind == Kind::kVariable};
}

void DropCommon(References& references) {
  std::map<std::pair<ElementId, std::string>, std::array<int, 2>> counts;
  for (const Side side : {kA, kB}) {
    for (const Reference& reference : references[side]) ++counts[reference.identity][side];
  }
  for (auto& [identity, count] : counts) count.fill(std::min(count[kA], count[kB]));
  for (const Side side : {kA, kB}) {
    std::erase_if(references[side], [&](const Reference& reference) {
      return counts[reference.identity][side]-- > 0;
    });
  }
}

}  // namespace

std::vector<Difference> WiringDifferences(const Comparison& comparison, const Matching& matching,
                                          ElementId a, ElementId b) {
  // By length first, so that "input 2" comes before "input 10". A collection's places, "[0]" and so
  // on, go together: one entry more would otherwise change all that follow it.
  std::map<std::pair<size_t, std::string>, References> by_role;
  bool is_list = false;
  for (const Side side : {kA, kB}) {
    const NormalForm& form = comparison.form(side);
    for (const Edge edge : form.sources(side == kA ? a : b)) {
      if (edge.role == NormalForm::kMember) continue;
      const std::string& role = form.role(edge.role).name;
      const bool is_place = absl::StartsWith(role, "[");
      is_list |= is_place;
      by_role[is_place ? std::pair(size_t{0}, std::string("entry")) : std::pair(role.size(), role)]
             [side]
                 .push_back(Describe(form, matching, side, edge));
    }
  }

  std::vector<Difference> differences;
  for (auto& [key, references] : by_role) {
    const std::string what = Printable(key.second);
    DropCommon(references);
    const auto& [gone, come] = references;
    if (gone.size() == 1 && come.size() == 1) {
      differences.push_back(
          {.what = what,
           .a = gone[0].text,
           .b = Cat(come[0].text, gone[0].text == come[0].text ? " (another of that name)" : "")});
      continue;
    }
    for (const Reference& reference : gone) {
      if (!reference.is_lone_variable) differences.push_back({.what = what, .a = reference.text});
    }
    for (const Reference& reference : come) {
      if (!reference.is_lone_variable) differences.push_back({.what = what, .b = reference.text});
    }
  }
  if (differences.empty() && is_list)
    differences.push_back({.what = "entries", .a = "one order", .b = "another"});
  return differences;
}

}  // namespace graphkit::diff
