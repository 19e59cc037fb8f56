#pragma once

#include "graphkit/graph/formats/frontend.h"

namespace graphkit {

// For GraphDefs, MetaGraphDefs, SavedModels and checkpoints.
const Frontend& TensorFlowFrontend();

// A model of TensorFlow's ops that is in no file, and has no binary form. `functions` are sorted.
Model TensorFlowModelOf(ModelParts parts, Graph graph, std::vector<Function> functions,
                        std::shared_ptr<const proto::MetaGraphDef> header);

}  // namespace graphkit
