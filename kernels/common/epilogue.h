// What follows a convolution or a product within its kernel.
#pragma once

#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// output = activation(convolution * scale + bias + residual, alpha)
struct Epilogue {
  Tensor scale;  // Per output channel, or null.
  Tensor bias;   // Likewise.
  bool adds_residual = false;
  // On the CPU, any function with a vector form.
  ScalarFunction activation = ScalarFunction::kIdentity;
  float alpha = 0;  // The second operand, if the activation has one.
};

}  // namespace graphkit
