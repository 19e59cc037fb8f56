#include "graphkit/graph/diff/classify/wiring.h"

#include <algorithm>
#include <map>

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

void Report(const References& references, std::vector<Difference>& differences) {
  const auto& [gone, come] = references;
  if (gone.size() == 1 && come.size() == 1 && gone[0].role == come[0].role) {
    const char* remark = gone[0].text == come[0].text ? " (another of that name)" : "";
    differences.push_back({.what = gone[0].role, .a = gone[0].text, .b = come[0].text + remark});
    return;
  }
  for (const Reference& reference : gone) {
    if (!reference.is_lone_variable)
      differences.push_back({.what = reference.role, .a = reference.text});
  }
  for (const Reference& reference : come) {
    if (!reference.is_lone_variable)
      differences.push_back({.what = reference.role, .b = reference.text});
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

}  // namespace graphkit::diff
