#include "graphkit/kernels/base/suggest.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graphkit/kernels/base/text.h"

namespace graphkit {
namespace {

constexpr size_t kMaxSuggestions = 3;
constexpr size_t kMaxComparedLength = 256;

// Levenshtein's distance, blind to case.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replace = diagonal + (absl::ascii_tolower(c) != absl::ascii_tolower(b[j]));
      diagonal = row[j + 1];
      row[j + 1] = std::min({replace, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

bool IsInScope(absl::string_view full, absl::string_view tail) {
  return absl::ConsumeSuffix(&full, tail) && absl::EndsWith(full, "/");
}

}  // namespace

std::string DidYouMean(absl::string_view name, absl::Span<const absl::string_view> candidates) {
  const size_t limit = std::max<size_t>(2, name.size() / 3);
  std::vector<std::pair<size_t, absl::string_view>> near;
  for (const absl::string_view candidate : candidates) {
    const size_t shorter = std::min(name.size(), candidate.size());
    const size_t longer = std::max(name.size(), candidate.size());
    if (IsInScope(candidate, name) || IsInScope(name, candidate)) {
      near.emplace_back(1, candidate);
    } else if (longer - shorter <= limit && longer <= kMaxComparedLength) {
      const size_t distance = EditDistance(name, candidate);
      if (distance <= limit && distance < longer) near.emplace_back(distance, candidate);
    }
  }
  if (near.empty()) return "";
  std::ranges::sort(near);
  std::string text = "; did you mean ";
  for (size_t i = 0; i < std::min(near.size(), kMaxSuggestions); ++i) {
    if (near[i].first > near[0].first + 1) break;
    text += Cat(i > 0 ? " or " : "", Quote(near[i].second));
  }
  return text + "?";
}

}  // namespace graphkit
