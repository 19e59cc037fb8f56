#pragma once

#include "graphkit/graph/divergence/experiment.h"
#include "graphkit/graph/divergence/traced_run.h"

namespace graphkit::divergence {

// Which computed tensors of two runs stand for each other. All is by B's ids.
struct Pairing {
  // From the pairs in `diff`. What those leave over goes to the diff's matcher again, as it runs:
  // inlined, and without weights. So a SavedModel can be paired with a frozen graph.
  static absl::StatusOr<Pairing> Make(const Experiment& experiment, const Diff& diff,
                                      const TracedRun& a, const TracedRun& b);

  absl::flat_hash_map<Endpoint, Endpoint> partners;
  // Whether a node is new, or has other attrs, sources or weights than its partner.
  std::vector<bool> is_altered;
  std::vector<bool> has_altered_user;
};

}  // namespace graphkit::divergence
