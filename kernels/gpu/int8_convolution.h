#pragma once

#include <array>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Each pair is for the height and the width.
struct Int8ConvolutionOptions {
  std::array<int64_t, 2> strides = {1, 1};
  std::array<int64_t, 2> padding = {0, 0};  // On both sides.
  // Each int32 sum is multiplied by this, rounded to the nearest even, and saturated.
  float scale = 1;
};

// Convolves an image in NCHW_VECT_C with a filter in OIHW_VECT_I, which are int8, have four lanes
// and are on one GPU. The result is such an image too, so the output channels must divide by 4.
absl::StatusOr<Tensor> ConvolveInt8(const Tensor& image, const Tensor& filter,
                                    const Int8ConvolutionOptions& options = {});

}  // namespace graphkit
