// Convolution over one to three spatial axes. Unless it is fused, float32 goes through oneDNN;
// other real types, and the few windows that it refuses, through plain loops. Filters have
// Window::filter_shape().
#pragma once

#include "graphkit/kernels/common/routine.h"
#include "graphkit/kernels/common/weight_cache.h"
#include "graphkit/kernels/common/window.h"
#include "graphkit/kernels/cpu/epilogue.h"

namespace graphkit::cpu {

// run(input, filter, output)
absl::StatusOr<Routine> Convolution(DType dtype, const Window& window);

// The adjoint, from the window's output to its input: run(output, filter, input).
absl::StatusOr<Routine> TransposedConvolution(DType dtype, const Window& window);

// A float32 convolution whose filter is constant, and is packed now with the scale folded in. The
// filter may have any strides or alignment, and no tensor is empty. run(input, residual, output),
// where the residual may be the output itself. With channels last it is one of our own kernels
// where one suits, and else oneDNN's.
absl::StatusOr<Routine> FusedConvolution(const Window& window, const Tensor& filter,
                                         const Epilogue& epilogue, WeightCache& cache);
// The same without our own kernels.
absl::StatusOr<Routine> OneDnnFusedConvolution(const Window& window, const Tensor& filter,
                                               const Epilogue& epilogue, WeightCache& cache);

struct ConvolutionLayer {
  Window window;
  Tensor filter;
  Epilogue epilogue;
};

// A FusedConvolution of 1x1 and then a depthwise one, a few rows at a time, so that the large
// tensor between them never leaves the cache. It is only for a pair that suits it, which also means
// that it pays at the present ThreadCount().
bool SuitsExpandedDepthwise(const ConvolutionLayer& first, const ConvolutionLayer& second);
absl::StatusOr<Routine> ExpandedDepthwise(const ConvolutionLayer& first,
                                          const ConvolutionLayer& second, WeightCache& cache);

}  // namespace graphkit::cpu
