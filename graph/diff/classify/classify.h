#pragma once

#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// Checks every pair, edge by edge and byte by byte, and adds what it finds to `diff`. The verdict
// comes from here alone: a poor matching could only make the report longer.
void Classify(Comparison& comparison, const Matching& matching, Diff& diff);

}  // namespace graphkit::diff
