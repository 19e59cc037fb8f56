#pragma once

#include "graphkit/graph/divergence/trace.h"

namespace graphkit::divergence {

// Writes a.pb and b.pb, which hold only the nodes of `fault`, their inputs as .npy files, and
// run.sh, which compares them.
absl::Status WriteRepro(const Fault& fault, const Both<const TracedRun*>& runs,
                        const Both<Feeds>& feeds, const RunDiffOptions& options);

}  // namespace graphkit::divergence
