#pragma once

#include "graphkit/kernels/tensor/shape.h"

namespace graphkit {

// Operands are stacks of matrices in their last two axes. The other axes broadcast.
struct MatrixProduct {
  Shape a;
  Shape b;
  Shape out;
  bool transpose_a = false;
  bool transpose_b = false;
};

}  // namespace graphkit
