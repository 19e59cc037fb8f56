#pragma once

#include "graphkit/graph/formats/frontend.h"

namespace graphkit {

// For GraphDefs, MetaGraphDefs, SavedModels and checkpoints.
const Frontend& TensorFlowFrontend();

}  // namespace graphkit
