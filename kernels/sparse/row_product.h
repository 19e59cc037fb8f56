#pragma once

#include "graphkit/kernels/sparse/coo.h"

namespace graphkit::sparse {

// Writes rows [begin, end) of out = a x b. All are on the CPU and contiguous, and `a` is coalesced.
using RowMultiplier = void (*)(const CooTensor& a, const Tensor& b, const Tensor& out,
                               int64_t begin, int64_t end);

absl::StatusOr<RowMultiplier> RowMultiplierFor(DType dtype);

}  // namespace graphkit::sparse
