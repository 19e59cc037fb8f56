#pragma once

#include <vector>

#include "graphkit/graph/diff/normalize/normal_form.h"

namespace graphkit::diff {

// For each element, a hash of the weights that it holds or merely hands on, or 0. They pass from a
// variable to its handle, through calls into arguments, and on to reads. Without this, the layers
// in a TensorFlow 2 function would all look alike.
std::vector<uint64_t> WeightOrigins(const NormalForm& form);

}  // namespace graphkit::diff
