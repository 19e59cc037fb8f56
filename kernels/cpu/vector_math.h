// Elementwise float32 maths on the widest vectors that the processor has.
//
// Each function is right over its whole domain: infinities give what libm gives, and NaN passes
// through. Tensors are contiguous and aligned, and the output may be one of the inputs.
#pragma once

#include <cstdint>

#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit::cpu {

// The innermost loop of `function`, or null if it has no vector form. An input's step is 1, or for
// a function of two operands 0.
RowFunction VectorFormOf(ScalarFunction function);

// For a function of two operands that has such a form. Broadcasts them to the shape of `out`.
void Apply(ScalarFunction function, const Tensor& a, const Tensor& b, const Tensor& out);

float Sum(const float* x, int64_t size);

// Along the last axis.
void Softmax(const Tensor& logits, const Tensor& out);

}  // namespace graphkit::cpu
