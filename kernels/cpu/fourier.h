#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::cpu {

enum class FourierDirection : uint8_t { kForward, kInverse };

// Replaces each run along the last axis of a contiguous complex128 tensor by its discrete Fourier
// transform. The inverse divides by the length.
void FourierTransform(FourierDirection direction, const Tensor& signals);

}  // namespace graphkit::cpu
