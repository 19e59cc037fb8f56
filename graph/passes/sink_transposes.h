#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// The fast kernels take channels last, so a lowering puts each layer with channels first between
// two transposes. This moves the second past all the steps that can follow a change of layout,
// until it meets the first of the next layer, and they cancel.
void SinkTransposes(Program& program);

}  // namespace graphkit
