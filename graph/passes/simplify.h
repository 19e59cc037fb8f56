#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Makes the users of a step that changes nothing read its input instead: an Identity, a Reshape to
// the same shape, a Transpose that leaves the axes in order, a float32 times 1.
void BypassIdentities(Program& program);

}  // namespace graphkit
