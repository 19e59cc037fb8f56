// Elementwise float32 maths on the widest vectors that the processor has.
//
// Each function is right over its whole domain: infinities give what libm gives, and NaN passes
// through. Tensors are contiguous and aligned, and the output may be one of the inputs.
#pragma once

#include <cstdint>

#include "graphkit/kernels/tensor/rows.h"

namespace graphkit::cpu {

enum class UnaryMath : uint8_t {
  kAbs,
  kCeil,
  kElu,
  kErf,
  kErfc,
  kExp,
  kFloor,
  kLog,
  kNeg,
  kReciprocal,
  kRelu,
  kRelu6,
  kRound,  // Halves go to the even neighbour.
  kRsqrt,
  kSigmoid,
  kSqrt,
  kSquare,
  kSwish,  // x * sigmoid(x)
  kTanh,
};

enum class BinaryMath : uint8_t {
  kAdd,
  kDiv,
  kLeakyRelu,  // Of a, with the slope b.
  kMax,
  kMin,
  kMul,
  kSquaredDifference,
  kSub,
};

void Apply(UnaryMath function, const Tensor& x, const Tensor& out);

// Broadcasts `a` and `b` to the shape of `out`.
void Apply(BinaryMath function, const Tensor& a, const Tensor& b, const Tensor& out);

// The innermost loops of those two. An input's step is 1, or for a binary function 0.
RowFunction RowFunctionOf(UnaryMath function);
RowFunction RowFunctionOf(BinaryMath function);

float Sum(const float* x, int64_t size);

// Along the last axis.
void Softmax(const Tensor& logits, const Tensor& out);

}  // namespace graphkit::cpu
