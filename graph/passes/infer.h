#pragma once

#include "graphkit/graph/passes/program.h"
#include "graphkit/kernels/base/stop_condition.h"

namespace graphkit {

// How much is worked out before the run. Each level includes those above it.
enum class Inference : uint8_t {
  kDTypes,
  kShapes,
  kValues,  // Folds constants. It is one pass with the shapes, since each can depend on the other.
};

// Binds each node to its op, and fills in its Step. There is one of `feeds` for each of the
// program's: abstract, or with a value that is the same in every run. Errors name the node. A wrong
// shape or value in a step with a guard is left for run time, which may never come to it.
absl::Status Infer(Inference level, const Tensors& feeds, Program& program,
                   const StopCondition& stop = {});

// The same with values, for a program that is to be inferred again once more is known of its feeds.
absl::Status InferAhead(const Tensors& feeds, Program& program, const StopCondition& stop);

}  // namespace graphkit
