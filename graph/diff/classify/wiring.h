#pragma once

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "graphkit/graph/diff/match/comparison.h"

namespace graphkit::diff {

// How the references of two paired elements differ. One to a variable that only one model has is
// left out, since that variable is reported itself.
std::vector<Difference> WiringDifferences(const Comparison& comparison, const Matching& matching,
                                          ElementId a, ElementId b);

// Tells whether an element was rewired only because others came or went. A node that reads a new
// layer, which reads what the node used to, has no news of its own.
class Rewiring {
 public:
  Rewiring(const Comparison& comparison, const Matching& matching)
      : comparison_(comparison), matching_(matching) {}

  bool IsImplied(ElementId a, ElementId b);

 private:
  // The paired elements, by their ids in B, that lie behind an unpaired one.
  absl::flat_hash_set<ElementId> Behind(Side side, ElementId id);

  const Comparison& comparison_;
  const Matching& matching_;
  int64_t budget_ = 5'000'000;  // Edges to follow, in all. After that, rewirings are just reported.
};

}  // namespace graphkit::diff
