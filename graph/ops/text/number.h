#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Sets an element of `numbers`, which holds floats or integers of 32 or 64 bits. Spaces around the
// number do no harm.
absl::Status ParseNumber(absl::string_view text, const Tensor& numbers, int64_t offset);

}  // namespace graphkit
