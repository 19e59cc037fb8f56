#pragma once

#include <vector>

#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// How the references of two paired elements differ. One to a variable that only one model has is
// left out, since that variable is reported itself.
std::vector<Difference> WiringDifferences(const Comparison& comparison, const Matching& matching,
                                          ElementId a, ElementId b);

}  // namespace graphkit::diff
