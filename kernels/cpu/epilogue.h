// Applies the activation of an Epilogue.
#pragma once

#include "graphkit/kernels/common/epilogue.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit::cpu {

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
