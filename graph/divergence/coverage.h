#pragma once

#include "graphkit/graph/divergence/trials.h"

namespace graphkit::divergence {

// Sorts the changed nodes and variables of `diff` by how far `trials` reached them, into the lists
// of its RunDiff, whose verdict is settled. It runs the models again only if a change is in a
// branch or a loop.
absl::Status FindCoverage(const Both<Model>& models, const RunDiffOptions& options,
                          const std::vector<Trial>& trials, Diff& diff);

}  // namespace graphkit::divergence
