#pragma once

#include "graphkit/kernels/common/product.h"
#include "graphkit/kernels/common/routine.h"

namespace graphkit::cpu {

// run(a, b, out). float32 goes through oneDNN, other number types through plain loops.
absl::StatusOr<Routine> MatMul(DType dtype, const MatrixProduct& product);

}  // namespace graphkit::cpu
