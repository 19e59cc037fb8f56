#pragma once

#include "graphkit/kernels/cpu/convolution.h"

namespace graphkit::cpu {

// Writes row y of one image's output. Row r of the input is `r & mask` rows into `image`.
using DepthwiseRow = std::function<void(const float* image, int64_t mask, int64_t y, float* out)>;

// Whether it is one of the common depthwise convolutions, which alone have such a kernel.
bool SuitsDepthwiseRow(const Window& window, const Epilogue& epilogue);
// On the terms of channels_last.h.
absl::StatusOr<DepthwiseRow> DepthwiseRowOf(const Window& window, const Tensor& filter,
                                            const Epilogue& epilogue, WeightCache& cache);

}  // namespace graphkit::cpu
