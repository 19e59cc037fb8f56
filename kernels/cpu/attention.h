// Attention in tiles that stay in the cache, with a running softmax. No more than one tile of the
// scores exists for each thread, so memory grows with the length and not with its square.
#pragma once

#include "graphkit/kernels/common/attention.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit::cpu {

// Only where GemmLanes() is not 0.
absl::Status Attend(const Attention& attention, absl::Span<const Tensor* const> inputs,
                    const Tensor& out, Scratch& scratch);

}  // namespace graphkit::cpu
