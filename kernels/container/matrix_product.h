// This header is installed because others need it, and is not for new code.
#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::lazy {

// out = a x b, without oneDNN, for aligned matrices of one number type. `a` and `b` may have any
// strides; `out` has contiguous rows, is not empty and overlaps neither. All are on one device.
absl::Status MultiplyMatrices(const Tensor& a, const Tensor& b, const Tensor& out);

}  // namespace graphkit::lazy
