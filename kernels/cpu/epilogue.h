// Applies the activation of an Epilogue.
#pragma once

#include "graphkit/kernels/common/epilogue.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit::cpu {

// An activation in two parts: a clamp, which a kernel does in its registers, and the rest.
class Activator {
 public:
  Activator() : Activator(ScalarFunction::kIdentity, 0) {}
  Activator(ScalarFunction activation, float alpha);

  float low() const { return low_; }
  float high() const { return high_; }
  bool has_rest() const { return rest_ != nullptr; }
  void ApplyRest(float* values, int64_t count) const;

 private:
  float low_, high_, alpha_;
  RowFunction rest_ = nullptr;
};

// Both parts, in place.
void Activate(ScalarFunction activation, float alpha, const Tensor& x);

}  // namespace graphkit::cpu
