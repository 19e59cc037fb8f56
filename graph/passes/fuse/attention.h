#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Replaces this chain by a _FusedAttention, where the GPU's kernel suits its sizes:
//
//   product -> scales and masks -> Softmax -> product
//
// The products may be matrix products or Einsums. The transposes and reshapes around them become
// strides. If q, k and v are fused products of one input, those become a single wider product.
void FuseAttention(Program& program);

}  // namespace graphkit
