#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// out = a x b, for the number types that have no tuned kernel. Each sum is taken in order, whatever
// the number of threads.
//
// All three are aligned, on the CPU, and of one dtype and rank. The last two axes are the matrices,
// and the others broadcast. `a` and `b` may have any strides; `out` has contiguous rows and
// overlaps neither.
absl::Status MultiplyInLoops(const Tensor& a, const Tensor& b, const Tensor& out);

}  // namespace graphkit
