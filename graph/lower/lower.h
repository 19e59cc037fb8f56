// From an ONNX or TensorFlow Lite model to one that the executor runs.
//
// It takes two steps. Lower() rewrites only the graph: inputs, constants, control flow and state
// become TensorFlow's ops, and any other node keeps its op, under a name such as "onnx::Conv". Each
// such op is defined by others (site.h), and is expanded when a plan is made and shapes are known.
#pragma once

#include "graphkit/graph/model/model.h"

namespace graphkit {

// The result has the file's names for its nodes, its tensors and its signatures, and shares its
// weights. A node that cannot run gets an op that has no kernel, whose name says why, so that it
// matters only to a run that needs it. A model of TensorFlow's, or a lowered one, is returned as it
// is.
absl::StatusOr<Model> Lower(const Model& model);

// "Conv" for "onnx::Conv". Any other op is returned as it is.
absl::string_view OpInFile(absl::string_view op);

// The ops of that format that run, sorted.
std::vector<std::string> RunnableOps(ModelKind kind);

}  // namespace graphkit
