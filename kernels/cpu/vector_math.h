// Elementwise float32 maths on the widest vectors that the processor has.
//
// Each function is right over its whole domain: infinities give what libm gives, and NaN passes
// through. Tensors are contiguous and aligned, and the output may be one of the inputs.
#pragma once

#include <cstdint>
#include <limits>

#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/rows.h"

namespace graphkit::cpu {

// The innermost loop of `function`, or null if it has no vector form. An input's step is 1, or for
// a function of two operands 0.
RowFunction VectorFormOf(ScalarFunction function);

// For a function of two operands that has such a form. Broadcasts them to the shape of `out`.
void Apply(ScalarFunction function, const Tensor& a, const Tensor& b, const Tensor& out);

// The same as x = function(x, b), where b moves on by `step`, which is 0 or 1.
void ApplyInPlace(ScalarFunction function, absl::Span<float> x, const float* b, int64_t step);
// Fills the places of x whose flag is not `keeps_where`. The flags move as b does above.
void KeepOrFill(absl::Span<float> x, const bool* flags, int64_t step, bool keeps_where,
                float filler);

float Sum(const float* x, int64_t size);

// Along the last axis.
void Softmax(const Tensor& logits, const Tensor& out);

// The softmax of a row that comes in pieces.
struct RunningSoftmax {
  // Turns the next piece into weights, which are to be divided by the final `sum`. Gives the factor
  // by which the weights of all earlier pieces must be corrected.
  float Weigh(absl::Span<float> scores);

  float largest = std::numeric_limits<float>::lowest();
  float sum = 0;
};

}  // namespace graphkit::cpu
