#pragma once

#include <optional>

#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

struct Isomorphism {
  std::optional<Matching> matching;  // Nothing if there is none, or if the search gave up.
  bool gave_up = false;
};

enum class Names : uint8_t { kMustAgree, kMayDiffer };

// Looks for a pairing of all elements under which labels and edges agree: by colour refinement, and
// where that leaves a choice, by trying each and backtracking. It tries the pairs in `hints` first.
Isomorphism FindIsomorphism(Comparison& comparison, Names names, const Matching& hints,
                            Blanks blanks = kNoBlanks);

}  // namespace graphkit::diff
