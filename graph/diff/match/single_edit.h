#pragma once

#include <optional>

#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// Looks for a matching in which a single node differs, by testing whether the two forms are
// isomorphic once a node of each is blanked. Every pair that could qualify is tried, those that
// differ under `guess` first, until a fixed amount of work is spent.
std::optional<Matching> FindSingleEdit(Comparison& comparison, const Matching& guess);

}  // namespace graphkit::diff
