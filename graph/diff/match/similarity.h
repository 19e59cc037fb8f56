#pragma once

#include "graphkit/graph/diff/match/comparison.h"
#include "graphkit/graph/diff/match/fingerprints.h"

namespace graphkit::diff {

using BothFingerprints = std::array<std::vector<Fingerprint>, 2>;

// Extends `matching` by likeness, for models that are not equal. In the manner of GumTree, it
// anchors elements that a fingerprint singles out on both sides, and grows outwards from every
// pair, the most convincing neighbours first. It pairs unlike elements only when like ones have run
// out.
void MatchBySimilarity(const Comparison& comparison, const BothFingerprints& prints,
                       Matching& matching);

}  // namespace graphkit::diff
