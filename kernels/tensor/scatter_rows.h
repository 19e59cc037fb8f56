#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

enum class Combine : uint8_t { kReplace, kAdd, kSubtract, kMultiply, kDivide, kMin, kMax };

// Combines the i-th run of `updates` into row rows[i] of the matrix `target`, in order. Both are
// contiguous. A row that is out of range is an error, unless it is negative and `drops_negative`.
absl::Status ScatterRows(Combine combine, absl::Span<const int64_t> rows, const Tensor& updates,
                         const Tensor& target, bool drops_negative = false);

}  // namespace graphkit
