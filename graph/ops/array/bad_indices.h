#pragma once

#include <string>

#include "graphkit/graph/ops/core/rules.h"

namespace graphkit {

// What becomes of an index that is out of range.
enum class BadIndex : uint8_t { kFails, kIsIgnored, kIsClamped };

// By the op's attrs. `under_xla` is what XLA does for it, whatever they say.
inline absl::StatusOr<BadIndex> BadIndexPolicy(const Attrs& attrs, BadIndex under_xla) {
  if (attrs.Find(kUnderXla) != nullptr) return under_xla;
  const auto policy = attrs.GetOr<std::string>("bad_indices_policy", "");
  if (policy == "IGNORE") return BadIndex::kIsIgnored;
  GRAPHKIT_REQUIRE(policy.empty() || policy == "DEFAULT" || policy == "ERROR", Quote(policy),
                   " is not a policy for bad indices");
  return BadIndex::kFails;
}

// The row-major position of `index` among the first axes of `shape`, or -1 if it is ignored.
inline absl::StatusOr<int64_t> PositionOf(absl::Span<const int64_t> index, const Shape& shape,
                                          BadIndex policy) {
  int64_t position = 0;
  for (int64_t axis = 0; const int64_t given : index) {
    const int64_t size = shape[axis++];
    const int64_t at =
        policy == BadIndex::kIsClamped ? std::min(std::max<int64_t>(given, 0), size - 1) : given;
    if (at < 0 || at >= size) {
      if (policy == BadIndex::kIsIgnored) return -1;
      return Invalid("the index ", FormatDims(index), " is outside ", shape);
    }
    position = position * size + at;
  }
  return position;
}

}  // namespace graphkit
