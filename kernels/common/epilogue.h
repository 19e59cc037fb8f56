// What follows a convolution or a product within its kernel.
#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

enum class Activation : uint8_t { kNone, kRelu, kRelu6, kLeakyRelu, kElu, kSigmoid, kTanh, kSwish };

// output = activation(convolution * scale + bias + residual)
struct Epilogue {
  Tensor scale;  // Per output channel, or null.
  Tensor bias;   // Likewise.
  bool adds_residual = false;
  Activation activation = Activation::kNone;
  float slope = 0;  // Of kLeakyRelu.
};

}  // namespace graphkit
