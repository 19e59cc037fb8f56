#pragma once

#include "graphkit/kernels/cpu/routine.h"

namespace graphkit::cpu {

// Operands are stacks of matrices in their last two axes. The other axes broadcast.
struct Product {
  Shape a;
  Shape b;
  Shape out;
  bool transpose_a = false;
  bool transpose_b = false;
};

// run(a, b, out). float32 goes through oneDNN, other number types through plain loops.
absl::StatusOr<Routine> MatMul(DType dtype, const Product& product);

}  // namespace graphkit::cpu
