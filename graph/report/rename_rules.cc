#include "graphkit/graph/report/rename_rules.h"

#include <algorithm>
#include <tuple>

namespace graphkit {
namespace {

// What is left of two names without the trailing path components that they have in common.
std::pair<absl::string_view, absl::string_view> DifferingScopes(absl::string_view a,
                                                                absl::string_view b) {
  size_t common = 0;
  const auto starts_component = [](absl::string_view name, size_t length) {
    return length == name.size() || name[name.size() - length - 1] == '/';
  };
  for (size_t length = 1;
       length <= std::min(a.size(), b.size()) && a[a.size() - length] == b[b.size() - length];
       ++length) {
    if (starts_component(a, length) && starts_component(b, length)) common = length;
  }
  return {a.substr(0, a.size() - common), b.substr(0, b.size() - common)};
}

}  // namespace

std::vector<RenameRule> FindRenameRules(const std::vector<Rename>& renames) {
  std::vector<RenameRule> rules;
  absl::flat_hash_map<std::tuple<Part, absl::string_view, absl::string_view>, size_t> by_scopes;
  for (const Rename& rename : renames) {
    const auto [from, to] = DifferingScopes(rename.a, rename.b);
    const auto [found, is_new] = by_scopes.try_emplace({rename.part, from, to}, rules.size());
    if (is_new)
      rules.push_back({.from = rename.a, .to = rename.b, .part = rename.part, .count = 0});
    RenameRule& rule = rules[found->second];
    if (++rule.count == 2) {
      rule.from = Cat(from, "*");
      rule.to = Cat(to, "*");
    }
  }
  std::ranges::stable_sort(rules, std::greater{}, &RenameRule::count);
  return rules;
}

}  // namespace graphkit
