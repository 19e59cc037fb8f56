// Arithmetic on dense values, on the CPU, for every dtype but string.
#pragma once

#include "graphkit/kernels/sparse/sparse.h"

namespace graphkit::sparse {

// The dtype to compute in: float32 for the 16-bit floats, and int64 for bool.
DType WorkingType(DType dtype);

// A scalar of WorkingType(dtype).
absl::StatusOr<Tensor> ScalarOf(const Number& number, DType dtype);

enum class Operation : uint8_t { kAdd, kMultiply, kDivide };
// A new tensor like `a`, to which `b` broadcasts. An integer divisor is not 0.
absl::StatusOr<Tensor> Apply(Operation operation, const Tensor& a, const Tensor& b);

// A copy of `target` with the i-th block of `blocks` added to its block positions[i].
absl::StatusOr<Tensor> AddBlocks(const Tensor& target, absl::Span<const int64_t> positions,
                                 const Tensor& blocks);

// Those of `count` equal blocks of a contiguous tensor that are not all zeros.
absl::StatusOr<std::vector<int64_t>> NonzeroBlocks(const Tensor& x, int64_t count);

}  // namespace graphkit::sparse
