#pragma once

#include "graphkit/graph/divergence/trials.h"

namespace graphkit::divergence {

// Runs one trial again, node by node, and adds what that shows to the RunDiff of `diff`: the causes
// that it does not have yet, and the plot, the first NaNs and the repro if it has none. `differs`
// has an entry for each of the trial's outputs. `noise` is as Criteria gives it. Returns whether
// the difference is explained, by a cause or by a warning.
absl::StatusOr<bool> FindCauses(const Both<Model>& models, const Both<Numerics>& numerics,
                                Precision noise, const RunDiffOptions& options, const Trial& trial,
                                const std::vector<bool>& differs, Diff& diff);

}  // namespace graphkit::divergence
