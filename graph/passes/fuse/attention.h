#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Replaces this chain by a _FusedAttention, where the device's kernel suits its sizes:
//
//   product -> scales and masks -> Softmax -> product
//
// The products may be matrix products or Einsums. The transposes and reshapes around them become
// strides. On a GPU, if q, k and v are fused products of one input, those become one wider product.
void FuseAttention(Program& program, bool is_for_gpu);

}  // namespace graphkit
