#pragma once

#include "graphkit/graph/ops/op.h"

namespace graphkit {

// For an op whose first inputs are NHWC images, and their new height and width.
absl::StatusOr<Shapes> ResizeShape(const ShapeContext& c);

// How far apart the output's pixels lie in the input, along an axis.
float ResizeScale(const KernelContext& c, int axis);

}  // namespace graphkit
