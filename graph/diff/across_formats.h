// Two models in different formats, whose ops and inner names have nothing to do with each other.
#pragma once

#include "graphkit/graph/diff/diff.h"

namespace graphkit {

inline bool IsSameFormat(ModelKind a, ModelKind b) {
  return a == b || (IsTensorFlow(a) && IsTensorFlow(b));
}

// Without what exporters add: "x" for "serving_default_x:0".
absl::string_view StemOfName(absl::string_view name);

// For each of A's inputs or outputs, the place of B's that has its name or its stem; or else that
// is the only one that suits its dtype and its shape, in either layout. Those of A that have none
// get -1.
std::vector<int> FindCounterparts(const std::vector<NamedTensor>& a,
                                  const std::vector<NamedTensor>& b);
// Whether one could stand for the other.
bool MayBeCounterparts(const Spec& a, const Spec& b);

// Sets what they take and give, and their sizes, side by side. It is never equal.
absl::StatusOr<Diff> CompareAcrossFormats(const Model& a, const Model& b,
                                          const DiffOptions& options);

}  // namespace graphkit
