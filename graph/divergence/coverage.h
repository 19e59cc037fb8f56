#pragma once

#include "graphkit/graph/divergence/trials.h"

namespace graphkit::divergence {

// Sorts the changed nodes and variables of `diff` by how far `trials` reached them, into the lists
// of its RunDiff, whose verdict is settled. It runs the models again only if a change is in a
// branch or a loop.
absl::Status FindCoverage(const Both<Model>& models, const RunDiffOptions& options,
                          const std::vector<Trial>& trials, Diff& diff);

// For models in which any node may be a change, as in a conversion.
absl::Status WarnOfUnreached(const Both<Model>& models, const RunDiffOptions& options,
                             const std::vector<Trial>& trials, RunDiff& run);

}  // namespace graphkit::divergence
