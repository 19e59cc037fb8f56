#include "graphkit/kernels/cpu/epilogue.h"

#include <cmath>

#include "graphkit/kernels/cpu/vector_math.h"

namespace graphkit::cpu {

Activator::Activator(ScalarFunction activation, float alpha)
    : low_(activation == ScalarFunction::kRelu || activation == ScalarFunction::kRelu6 ? 0
                                                                                       : -INFINITY),
      high_(activation == ScalarFunction::kRelu6 ? 6 : INFINITY),
      alpha_(alpha),
      rest_(low_ == 0 ? nullptr : VectorFormOf(activation)) {}

void Activator::ApplyRest(float* values, int64_t count) const {
  if (rest_ == nullptr) return;
  float alpha = alpha_;
  auto* bytes = reinterpret_cast<std::byte*>(values);
  rest_({.data = {bytes, bytes, reinterpret_cast<std::byte*>(&alpha)},
         .step = {1, 1, 0},
         .size = count});
}

void Activate(ScalarFunction activation, float alpha, const Tensor& x) {
  const Tensor second = Tensor::Borrow(DType::kFloat32, {}, &alpha);
  if (const RowFunction whole = VectorFormOf(activation)) ForEachRow({&x, &x, &second}, whole);
}

}  // namespace graphkit::cpu
