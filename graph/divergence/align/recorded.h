// Pairs the arrays that another runtime recorded with the tensors of a model, by their names or
// else by their values.
#pragma once

#include "graphkit/graph/divergence/align/tie.h"

namespace graphkit::divergence {

struct RecordedArray {
  std::string name;
  Tensor value;
  Endpoint tensor;  // The model's, if that is known already.
};

// The ties, in the model's order. `allowance` is the relative error that is no fault. Errors are
// thrown.
std::vector<Tie> AlignWithRecording(Replay& model, const std::vector<RecordedArray>& arrays,
                                    double allowance);

}  // namespace graphkit::divergence
