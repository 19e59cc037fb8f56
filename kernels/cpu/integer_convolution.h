// Exact sums of products of quantised numbers. The factors are int16, from which the zero points
// have been taken, and the results are int32 or int64.
#pragma once

#include "graphkit/kernels/common/window.h"

namespace graphkit::cpu {

// Over two spatial axes, with channels last. The filter is [output channels, height, width, input
// channels of a group].
absl::Status ConvolveIntegers(const Window& window, const Tensor& input, const Tensor& filter,
                              const Tensor& output, Scratch& scratch);

// [batch, rows, inner] by the transpose of [batch, columns, inner].
void MultiplyIntegers(const Tensor& a, const Tensor& transposed_b, const Tensor& output);

}  // namespace graphkit::cpu
