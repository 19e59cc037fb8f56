// The sparse routines that a GPU does itself. Their operands have been checked.
#pragma once

#include "graphkit/kernels/sparse/coo.h"

namespace graphkit::sparse {

// Whether it is on a GPU, has elements, and has a dtype that the kernels know.
bool SuitsGpu(const CooTensor& x);

absl::StatusOr<CooTensor> CoalesceOnGpu(const CooTensor& x);
// A factor is a scalar on the CPU.
absl::StatusOr<Tensor> ScaleOnGpu(const Tensor& values, const Tensor& factor);
// These two need a coalesced tensor, and the second one of float32 or float64.
absl::StatusOr<Tensor> AddOnGpu(const Tensor& dense, const CooTensor& x, const Tensor& factor);
absl::StatusOr<Tensor> MultiplyOnGpu(const CooTensor& a, const Tensor& b);

}  // namespace graphkit::sparse
