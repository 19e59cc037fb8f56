#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Does what Copy() does if that comes down to transposing matrices, which going row by row would do
// with a cache miss for each element. Returns false, having done nothing, if it does not.
bool CopyByTransposing(const Tensor& from, const Tensor& to);

}  // namespace graphkit
