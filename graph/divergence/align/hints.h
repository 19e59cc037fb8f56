// What two stretches do, and what would explain the difference between them. All is safe to print,
// and errors are thrown.
#pragma once

#include "graphkit/graph/divergence/align/tie.h"

namespace graphkit::divergence {

// A line for each of the last few nodes that compute something: its op, its attrs and its
// constants.
std::vector<std::string> DescribeStretch(Replay& replay, const Tie::Stretch& stretch);

struct Diagnosis {
  Endpoint culprit;  // The subject's: the fault's own tensor, or that of a layer which only a bias,
                     // a norm or a Relu follows.
  std::vector<std::string> hints;
};

// From simple tests, most of which run the subject's stretch again. `reference` is null for a
// recording, which is then B; otherwise the subject is.
Diagnosis Diagnose(Replay& subject, Replay* reference, const Tie& fault);

}  // namespace graphkit::divergence
