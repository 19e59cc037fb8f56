// Runs A and B side by side, and B once more with its tensors put back to A's wherever the two
// agree. What differs in that third run is the error that a node makes, not what it inherits.
//
// Between two altered nodes a tensor may mean something else, as it does where a batch norm is
// folded. So an error counts only if it is still there at the end of such a stretch, and only there
// is A's tensor put in.
#pragma once

#include "graphkit/graph/divergence/pairing.h"

namespace graphkit::divergence {

// A pair of tensors, and how the first becomes the second.
struct Link {
  Both<Endpoint> ends;
  Arrangement arrangement;
  Spec spec_in_b;
};

struct Fault {
  Both<Endpoint> start;  // Where the error first shows.
  Discrepancy discrepancy;
  // The least part of each model that shows it: its result, its nodes, and its inputs.
  Both<Endpoint> end;
  Both<std::vector<NodeId>> nodes;
  std::vector<Link> inputs;
};

struct Trace {
  std::vector<Fault> faults;  // Those that reach an output that differs, in B's order.
  std::vector<RunDiff::Point> points;
};

// `differs` has an entry for each output.
absl::StatusOr<Trace> TraceRuns(TracedRun& a, TracedRun& b, const Pairing& pairing,
                                const std::vector<bool>& differs, const Tolerances& tolerances);

}  // namespace graphkit::divergence
