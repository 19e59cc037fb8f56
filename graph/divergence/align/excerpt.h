#pragma once

#include "graphkit/graph/divergence/align/align.h"

namespace graphkit::divergence {

// The two stretches of a fault as GraphDefs of TensorFlow's ops, which take the same inputs and
// give the tensor "result" in one layout.
struct Excerpts {
  // Throws if a node has state, or has no such form.
  static Excerpts Of(Replay& a, Replay& b, const Alignment& alignment, const Tie& fault);

  Both<std::string> encoded;
  std::vector<std::pair<std::string, Tensor>> inputs;
};

}  // namespace graphkit::divergence
