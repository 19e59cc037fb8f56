// What follows a convolution or a product within its kernel.
#pragma once

#include "graphkit/kernels/tensor/rows.h"

namespace graphkit::cpu {

enum class Activation : uint8_t { kNone, kRelu, kRelu6, kLeakyRelu, kElu, kSigmoid, kTanh, kSwish };

// output = activation(convolution * scale + bias + residual)
struct Epilogue {
  Tensor scale;  // Per output channel, or null.
  Tensor bias;   // Likewise.
  bool adds_residual = false;
  Activation activation = Activation::kNone;
  float slope = 0;  // Of kLeakyRelu.
};

// An activation in two parts: a clamp, which a kernel does in its registers, and the rest.
class Activator {
 public:
  Activator() : Activator(Activation::kNone, 0) {}
  Activator(Activation activation, float slope);

  float low() const { return low_; }
  float high() const { return high_; }
  bool has_rest() const { return rest_ != nullptr; }
  void ApplyRest(float* values, int64_t count) const;

 private:
  float low_, high_, slope_;
  RowFunction rest_ = nullptr;
};

// Both parts, in place.
void Activate(Activation activation, float slope, const Tensor& x);

}  // namespace graphkit::cpu
