#pragma once

#include "graphkit/graph/divergence/trace.h"

namespace graphkit::divergence {

// The changes of `diff` that lie in these nodes of the two runs.
std::vector<size_t> ChangesIn(const Both<std::vector<NodeId>>& nodes,
                              const Both<const TracedRun*>& runs, const Diff& diff);

// Names each fault, and finds the changes of `diff` that lie in its part of the models.
std::vector<RunDiff::Cause> Explain(const std::vector<Fault>& faults,
                                    const Both<const TracedRun*>& runs, const Diff& diff);

}  // namespace graphkit::divergence
