// Convolution over one to three spatial axes. float32 goes through oneDNN; other real types, and
// the few windows that it refuses, through plain loops. Filters have Window::filter_shape().
#pragma once

#include "graphkit/kernels/cpu/routine.h"
#include "graphkit/kernels/cpu/weight_cache.h"
#include "graphkit/kernels/cpu/window.h"

namespace graphkit::cpu {

// run(input, filter, output)
absl::StatusOr<Routine> Convolution(DType dtype, const Window& window);

// The adjoint, from the window's output to its input: run(output, filter, input).
absl::StatusOr<Routine> TransposedConvolution(DType dtype, const Window& window);

enum class Activation : uint8_t { kNone, kRelu, kRelu6, kLeakyRelu, kElu, kSigmoid, kTanh };

// output = activation(convolution * scale + bias + residual)
struct Epilogue {
  Tensor scale;  // Per output channel, or null.
  Tensor bias;   // Likewise.
  bool adds_residual = false;
  Activation activation = Activation::kNone;
  float slope = 0;  // Of kLeakyRelu.
};

// A float32 convolution whose filter is constant, and is packed now with the scale folded in. The
// filter may have any strides or alignment. run(input, residual, output), where the residual may be
// the output itself. Returns Unimplemented if oneDNN has no fast kernel for it.
absl::StatusOr<Routine> FusedConvolution(const Window& window, const Tensor& filter,
                                         const Epilogue& epilogue, WeightCache& cache);

}  // namespace graphkit::cpu
