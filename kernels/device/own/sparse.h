// Kernels for sparse tensors. One thread makes each sum, in the order of the entries, so that the
// results never vary.
#pragma once

#include "graphkit/kernels/device/own/block.h"

namespace graphkit::gpu {

inline int64_t Count(const AddRunsTask& task) { return task.runs * task.width; }
GRAPHKIT_EVERYWHERE void Element(const AddRunsTask& task, const Operands& at, int64_t i) {
  int64_t run = i;
  const int64_t column = Peel(run, task.width);
  const auto listed = [&](int operand, int64_t k) {
    return at[operand] != nullptr ? static_cast<const int64_t*>(at[operand])[k] : k;
  };
  const int64_t end = run + 1 == task.runs ? task.rows : listed(2, run + 1);
  const int64_t place = listed(3, run) * task.width + column;
  const auto add = [&](auto sum) {
    using T = decltype(sum);
    for (int64_t row = listed(2, run); row < end; ++row)
      sum = Apply(ScalarFunction::kAdd, sum, Load<T>(task.dtype, at[1], row * task.width + column));
    sum = Apply(ScalarFunction::kMul, sum, *static_cast<const T*>(at[4]));
    Store(task.dtype, at[0], place,
          Apply(ScalarFunction::kAdd, sum, Load<T>(task.dtype, at[0], place)));
  };
  IsFloating(task.dtype) ? add(double{}) : add(int64_t{});
}

// How many of the sorted `values` are less than `limit`.
GRAPHKIT_EVERYWHERE int64_t CountBelow(const int64_t* values, int64_t count, int64_t limit) {
  int64_t low = 0;
  while (low < count) {
    const int64_t middle = (low + count) / 2;
    values[middle] < limit ? low = middle + 1 : count = middle;
  }
  return low;
}

inline int64_t Count(const SparseProductTask& task) { return task.m * task.n; }
GRAPHKIT_EVERYWHERE void Element(const SparseProductTask& task, const Operands& at, int64_t i) {
  int64_t row = i;
  const int64_t column = Peel(row, task.n);
  const auto* rows = static_cast<const int64_t*>(at[1]);
  const auto* columns = static_cast<const int64_t*>(at[2]);
  const int64_t begin = CountBelow(rows, task.nnz, row);
  const int64_t end = CountBelow(rows, task.nnz, row + 1);
  const auto multiply = [&](auto sum) {
    using T = decltype(sum);
    GRAPHKIT_UNROLL_BY_FOUR
    for (int64_t entry = begin; entry < end; ++entry) {
      sum += static_cast<const T*>(at[3])[entry] *
             static_cast<const T*>(at[4])[columns[entry] * task.n + column];
    }
    static_cast<T*>(at[0])[i] = sum;
  };
  task.dtype == DType::kFloat64 ? multiply(double{}) : multiply(float{});
}

}  // namespace graphkit::gpu
