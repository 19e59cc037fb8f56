#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// How much is worked out before the run. Each level includes those above it.
enum class Inference : uint8_t {
  kDTypes,
  kShapes,
  kValues,  // Folds constants. It is one pass with the shapes, since each can depend on the other.
};

// Binds each node to its op, and fills in its Step. Errors name the node.
absl::Status Infer(Inference level, Program& program);

// Makes the users of a view that changes nothing, such as an Identity, read its input instead.
void BypassIdentities(Program& program);

}  // namespace graphkit
