#include "graphkit/graph/diff/classify/entries.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "graphkit/graph/model/attr.h"
#include "graphkit/kernels/tensor/format.h"

namespace graphkit::diff {
namespace {

constexpr size_t kMostExamples = 3;

std::optional<std::vector<std::string>> ElementsOf(const StoredTensor& tensor) {
  // A small file can hold a huge tensor that repeats its last value.
  constexpr int64_t kMostRepeats = 1 << 16;
  if (tensor.stored.is_null() || tensor.spec.shape.rank() != 1 ||
      tensor.spec.shape[0] > tensor.stored.size() + kMostRepeats)
    return std::nullopt;
  std::vector<std::string> elements(tensor.spec.shape[0]);
  for (int64_t i = 0; i < std::ssize(elements); ++i)
    elements[i] = FormatElement(tensor.stored, std::min(i, tensor.stored.size() - 1));
  return elements;
}

std::vector<std::string> Positions(size_t count) {
  std::vector<std::string> positions(count);
  for (size_t i = 0; i < count; ++i) positions[i] = std::to_string(i);
  return positions;
}

// `"a" inserted at 1`, or `4 entries inserted ("a" at 1, "b" at 2, "c" at 3, ...)`
std::string Listed(const Entries& entries, const std::vector<size_t>& places, const char* verb) {
  const char* link = entries.has_ids ? " at " : " with ";
  if (places.size() == 1)
    return Cat(entries.keys[places[0]], " ", verb, link, entries.values[places[0]]);
  std::vector<std::string> examples;
  for (const size_t i : absl::MakeSpan(places).subspan(0, kMostExamples))
    examples.push_back(Cat(entries.keys[i], link, entries.values[i]));
  return Cat(FormatCount(std::ssize(places)), " entries ", verb, " (",
             absl::StrJoin(examples, ", "), places.size() > kMostExamples ? ", ...)" : ")");
}

}  // namespace

std::optional<Entries> LinesOf(absl::string_view text) {
  if (IsBlob(text)) return std::nullopt;
  Entries lines;
  if (!text.empty()) {
    for (const absl::string_view line : absl::StrSplit(absl::StripSuffix(text, "\n"), '\n'))
      lines.keys.push_back(Quote(absl::StripSuffix(line, "\r")));
  }
  lines.values = Positions(lines.keys.size());
  return lines;
}

std::optional<Entries> EntriesOf(const StoredTensor& keys, const StoredTensor* values) {
  auto from = ElementsOf(keys);
  if (!from) return std::nullopt;
  auto to = values != nullptr ? ElementsOf(*values) : Positions(from->size());
  if (!to || to->size() != from->size()) return std::nullopt;
  // A table from ids to words reads better the other way round.
  if (values != nullptr && IsInteger(keys.spec.dtype) && values->spec.dtype == DType::kString)
    return Entries{.keys = *std::move(to), .values = *std::move(from)};
  return Entries{.keys = *std::move(from),
                 .values = *std::move(to),
                 .has_ids = values == nullptr || IsInteger(values->spec.dtype)};
}

std::string DescribeEdit(const Entries& a, const Entries& b) {
  // Repeats of a key are paired in their order.
  absl::flat_hash_map<absl::string_view, std::vector<size_t>> in_a;
  for (size_t i = a.keys.size(); i-- > 0;) in_a[a.keys[i]].push_back(i);
  std::vector<bool> is_kept(a.keys.size(), false);
  std::vector<size_t> inserted;
  std::vector<std::pair<size_t, size_t>> moved;
  for (size_t i = 0; i < b.keys.size(); ++i) {
    const auto found = in_a.find(b.keys[i]);
    if (found == in_a.end() || found->second.empty()) {
      inserted.push_back(i);
      continue;
    }
    const size_t old = found->second.back();
    found->second.pop_back();
    is_kept[old] = true;
    if (a.values[old] != b.values[i]) moved.emplace_back(old, i);
  }
  std::vector<size_t> removed;
  for (size_t i = 0; i < a.keys.size(); ++i) {
    if (!is_kept[i]) removed.push_back(i);
  }

  std::vector<std::string> phrases;
  if (inserted.size() == 1 && removed.size() == 1 &&
      a.values[removed[0]] == b.values[inserted[0]]) {
    phrases.push_back(Cat(a.keys[removed[0]], " became ", b.keys[inserted[0]],
                          b.has_ids ? " at " : " with ", b.values[inserted[0]]));
  } else {
    if (!inserted.empty()) phrases.push_back(Listed(b, inserted, "inserted"));
    if (!removed.empty()) phrases.push_back(Listed(a, removed, "removed"));
  }
  if (!moved.empty()) {
    std::vector<std::string> examples;
    for (const auto& [old, now] :
         absl::MakeSpan(moved).subspan(0, phrases.empty() ? kMostExamples : 0))
      examples.push_back(Cat(b.keys[now], ": ", a.values[old], " -> ", b.values[now]));
    phrases.push_back(Cat(Plural(std::ssize(moved), b.has_ids ? "id" : "value"),
                          b.has_ids ? " shift" : " change", moved.size() == 1 ? "s" : ""));
    if (!examples.empty())
      phrases.back() +=
          Cat(" (", absl::StrJoin(examples, ", "), moved.size() > kMostExamples ? ", ...)" : ")");
  }
  return phrases.empty() ? "the same entries, in another order or with other line endings"
                         : absl::StrJoin(phrases, "; ");
}

}  // namespace graphkit::diff
