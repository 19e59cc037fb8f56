#pragma once

#include "graphkit/kernels/common/reduction.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit::cpu {

// Reduces the axes of `x` that are marked in `reduced`. `out` has as many elements as remain, in
// any shape. Floats are summed as doubles, so the result does not depend on the number of threads.
absl::Status Reduce(Reduction kind, const Tensor& x, absl::Span<const bool> reduced,
                    const Tensor& out, Scratch& scratch);

}  // namespace graphkit::cpu
