// The one loop over strided, broadcast tensors. Copies, casts and elementwise maths supply only
// its innermost part, which keeps the code that is compiled per dtype small.
#pragma once

#include <array>

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// A run of corresponding elements in each operand. Operand 0 is the output.
struct Row {
  static constexpr int kMaxOperands = 4;

  template <typename T>
  T* begin(int operand) const {
    return reinterpret_cast<T*>(data[operand]);
  }
  template <typename T>
  T& at(int operand, int64_t i) const {
    return begin<T>(operand)[i * step[operand]];
  }

  std::array<std::byte*, kMaxOperands> data;
  std::array<int64_t, kMaxOperands> step;  // In elements.
  int64_t size;
};

using RowFunction = void (*)(const Row&);

// Calls `body` on rows that cover operands[0] once, with the others broadcast to its shape. Rows
// are as long as the strides allow, and large tensors are shared among threads.
void ForEachRow(absl::Span<const Tensor* const> operands, absl::FunctionRef<void(const Row&)> body);

struct MergedAxis {
  int64_t size;
  std::array<int64_t, Row::kMaxOperands> stride;
};
using MergedAxes = absl::InlinedVector<MergedAxis, 6>;

// The axes of operands[0], with the others broadcast to it: innermost first, without those of size
// 1, and with neighbours merged where every operand allows. There is at least one.
MergedAxes MergeAxes(absl::Span<const Tensor* const> operands);

// The strides that `tensor` has when it is broadcast to `shape`.
Dims BroadcastStrides(const Tensor& tensor, const Shape& shape);

}  // namespace graphkit
