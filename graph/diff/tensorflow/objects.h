#pragma once

#include "graphkit/graph/diff/tensorflow/variables.h"

namespace graphkit::diff {

// Adds the Python objects of a TensorFlow 2 SavedModel. Their numbers become edges, and each but a
// variable is named by its shortest path from the root.
absl::Status AddObjects(const Variables& variables, GraphElements& graph);

}  // namespace graphkit::diff
