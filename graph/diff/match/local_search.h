#pragma once

#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// Hill climbing on the number of edits. A greedy matcher decides before it has seen all the
// evidence; this tries other partners around each difference, and keeps a move if it makes the
// report shorter.
void SearchLocally(Comparison& comparison, Matching& matching);

}  // namespace graphkit::diff
