#include "graphkit/graph/diff/normalize/patterns.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "re2/re2.h"

namespace graphkit::diff {

absl::StatusOr<Patterns> Patterns::Compile(const std::vector<std::string>& patterns) {
  Patterns compiled;
  for (const std::string& pattern : patterns) {
    const RE2& last = *compiled.patterns_.emplace_back(std::make_shared<RE2>(pattern, RE2::Quiet));
    GRAPHKIT_REQUIRE(last.ok(), "the pattern ", Quote(pattern),
                     " is wrong: ", Printable(last.error()));
  }
  return compiled;
}

bool Patterns::Match(absl::string_view name) const {
  return std::ranges::any_of(patterns_, [&](const auto& pattern) {
    return RE2::PartialMatch({name.data(), name.size()}, *pattern);
  });
}

std::string ToString(const Patterns& patterns) {
  return absl::StrJoin(patterns.patterns_, " or ", [](std::string* out, const auto& pattern) {
    *out += Quote(pattern->pattern());
  });
}

}  // namespace graphkit::diff
