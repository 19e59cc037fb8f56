// Plain loops for any product that cuBLASLt declines.
#pragma once

#include "graphkit/kernels/device/own/windows.h"

namespace graphkit::gpu {

inline int64_t Count(const GemmTask& task) { return task.batch * task.n * task.m; }
GRAPHKIT_EVERYWHERE void Element(const GemmTask& task, const Operands& at, int64_t item) {
  const int64_t i = Peel(item, task.m);
  const int64_t j = Peel(item, task.n);
  const auto offset = [&](const GemmTask::Matrix& x, int64_t row, int64_t column) {
    return item * x.batch_stride + (x.is_transposed ? column + row * x.ld : row + column * x.ld);
  };
  const auto multiply = [&](auto sum) {
    using T = decltype(sum);
    for (int64_t k = 0; k < task.k; ++k) {
      sum += Load<T>(task.dtype, at[1], offset(task.a, i, k)) *
             Load<T>(task.dtype, at[2], offset(task.b, k, j));
    }
    const int64_t place = offset(task.c, i, j);
    Store(task.dtype, at[0], place, Finished(sum, task.finish, at, i, place));
  };
  task.dtype == DType::kFloat64 ? multiply(double{}) : multiply(float{});
}

}  // namespace graphkit::gpu
