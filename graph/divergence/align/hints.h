// What two stretches do, and what would explain the difference between them. All is safe to print,
// and errors are thrown.
#pragma once

#include "graphkit/graph/divergence/align/tie.h"

namespace graphkit::divergence {

// A line for each of the last few nodes that compute something: its op, its attrs and its
// constants.
std::vector<std::string> DescribeStretch(Replay& replay, const Tie::Stretch& stretch);

// From simple tests, most of which run the subject's stretch again. `reference` is null for a
// recording, which is then B; otherwise the subject is.
std::vector<std::string> FindHints(Replay& subject, Replay* reference, const Tie& fault);

}  // namespace graphkit::divergence
