#pragma once

#include "graphkit/graph/formats/frontend.h"

namespace graphkit {

// Frontend::Read() for a GraphDef, a MetaGraphDef, a SavedModel or the index of a checkpoint.
absl::Status ReadTensorFlowModel(ModelParts& model, const LoadOptions& options);

}  // namespace graphkit
