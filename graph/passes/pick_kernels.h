#pragma once

#include "graphkit/graph/passes/pipeline.h"

namespace graphkit {

// Gives each static step that computes a kernel: the GPU's where there is one (place.h), and else
// the CPU's for its dtypes and this processor. Weights are packed here.
absl::Status PickKernels(Program& program, const PassContext& context);

}  // namespace graphkit
