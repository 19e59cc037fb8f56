#pragma once

#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// Pairs the elements of two forms so that few differ, and of those pairings, so that few are
// renamed. If some pairing has no difference at all, one such is found; or else the result is
// ResourceExhausted, when the search for it runs out of budget and it would decide the verdict.
absl::StatusOr<Matching> Match(Comparison& comparison);

}  // namespace graphkit::diff
