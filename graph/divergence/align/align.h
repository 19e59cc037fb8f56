// Pairs the tensors of two models by their values, and finds where B leaves A.
//
// B is run node by node. A tensor that holds the same numbers as one of A's is tied to it, and gets
// A's values, so no error is carried on. If nothing matches for a few layers, the fault is sought
// among the nodes since the last ties: it is the first whose result, once one of A's is put in its
// place, lets later tensors match again. Where every layer is wrong nothing does, and the layers
// are counted off.
#pragma once

#include "graphkit/graph/divergence/align/tie.h"
#include "graphkit/graph/divergence/terminals.h"

namespace graphkit::divergence {

struct AlignOptions {
  Precision precision = Precision::kFull;  // The coarser of the two.
  std::vector<Both<Endpoint>> inputs;
  std::vector<bool> differs;  // For each of the fetches.
};

struct Alignment {
  std::vector<Tie> ties;  // In B's order. B is left with A's values in their places.
  // For a tensor of A's that only rearranges another: the first of them.
  absl::flat_hash_map<Endpoint, Endpoint> origins;
};

// Errors are thrown.
Alignment Align(Replay& a, Replay& b, const AlignOptions& options);

}  // namespace graphkit::divergence
