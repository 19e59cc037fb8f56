// Tasks that are done by calling Element(task, operands, i) for each i below Count(task), in any
// order. A GPU gives each call a thread.
#pragma once

#include <cstring>

#include "graphkit/kernels/device/numbers.h"

namespace graphkit::gpu {

GRAPHKIT_EVERYWHERE Grid::Offsets Locate(const Grid& grid, int64_t index) {
  Grid::Offsets offsets{};
  // Fixed bounds let the compiler unroll, and so keep the grid out of slow local memory.
  for (int axis = 0; axis < Grid::kMaxRank; ++axis) {
    if (axis == grid.rank) break;
    const int64_t coordinate = axis + 1 == grid.rank ? index : Peel(index, grid.sizes[axis]);
    for (int k = 0; k < Grid::kMaxOperands; ++k) offsets[k] += coordinate * grid.strides[axis][k];
  }
  return offsets;
}

inline int64_t Count(const CopyTask& task) { return task.grid.count; }
GRAPHKIT_EVERYWHERE void Element(const CopyTask& task, const Operands& at, int64_t i) {
  const Grid::Offsets offsets = Locate(task.grid, i);
  WithWord(task.width, [&](auto zero) {
    using Word = decltype(zero);
    static_cast<Word*>(at[0])[offsets[0]] =
        at[1] != nullptr ? static_cast<const Word*>(at[1])[offsets[1]] : zero;
  });
}

inline int64_t Count(const MapTask& task) { return task.grid.count; }
GRAPHKIT_EVERYWHERE void Element(const MapTask& task, const Operands& at, int64_t i) {
  const Grid::Offsets offsets = Locate(task.grid, i);
  const auto compute = [&](auto zero) {
    using T = decltype(zero);
    const auto input = [&](int k) {
      return at[k] != nullptr ? Load<T>(task.dtypes[k], at[k], offsets[k])
                              : static_cast<T>(task.alpha);
    };
    Store(task.dtypes[0], at[0], offsets[0], Apply(task.function, input(1), input(2), input(3)));
  };
  task.is_float ? compute(float{}) : compute(int64_t{});
}

inline int64_t Count(const EpilogueTask& task) { return task.count; }
GRAPHKIT_EVERYWHERE void Element(const EpilogueTask& task, const Operands& at, int64_t i) {
  int64_t rest = i;
  if (task.inner > 1) Peel(rest, task.inner);
  const int64_t channel = Peel(rest, task.channels);
  auto x = Load<float>(task.dtype, at[1], i);
  if (at[2] != nullptr) x *= static_cast<const float*>(at[2])[channel];
  if (at[3] != nullptr) x += static_cast<const float*>(at[3])[channel];
  if (at[4] != nullptr) x += Load<float>(task.dtype, at[4], i);
  Store(task.dtype, at[0], i, Apply(task.activation, x, task.alpha));
}

// Of the first element of a line.
GRAPHKIT_EVERYWHERE int64_t StartOf(const Lines& lines, int64_t line) {
  const int64_t within = Peel(line, lines.inner);
  return line * lines.size * lines.inner + within;
}

// Of equal extremes, the first. NaN is never one.
inline int64_t Count(const ArgExtremeTask& task) { return task.lines.outer * task.lines.inner; }
GRAPHKIT_EVERYWHERE void Element(const ArgExtremeTask& task, const Operands& at, int64_t i) {
  const Lines& lines = task.lines;
  const int64_t start = StartOf(lines, i);
  const auto search = [&](auto best) {
    int64_t position = 0;
    for (int64_t k = 0; k < lines.size; ++k) {
      const auto x = Load<decltype(best)>(lines.dtype, at[1], start + k * lines.inner);
      if (k == 0 || (task.wants_largest ? x > best : x < best) || (best != best && x == x)) {
        best = x;
        position = k;
      }
    }
    Store(task.position_dtype, at[0], i, position);
  };
  IsFloating(lines.dtype) ? search(float{}) : search(int64_t{});
}

inline int64_t Count(const GatherTask& task) { return task.rows * task.picks * task.run; }
GRAPHKIT_EVERYWHERE void Element(const GatherTask& task, const Operands& at, int64_t i) {
  int64_t row = i;
  const int64_t within = Peel(row, task.run);
  const int64_t pick = Peel(row, task.picks);
  const auto index =
      Load<int64_t>(task.index_dtype, at[2], row / task.rows_per_batch * task.picks + pick);
  WithWord(task.width, [&](auto zero) {
    using Word = decltype(zero);
    static_cast<Word*>(at[0])[i] =
        static_cast<const Word*>(at[1])[(row * task.limit + index) * task.run + within];
  });
}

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

// NaN ranks highest, and -0 with 0.
inline int64_t Count(const RankKeysTask& task) { return task.rows * task.size; }
GRAPHKIT_EVERYWHERE void Element(const RankKeysTask& task, const Operands& at, int64_t i) {
  constexpr uint32_t kSign = 1U << 31;
  uint32_t ascending = 0;
  if (IsFloating(task.dtype)) {
    const auto x = Load<float>(task.dtype, at[1], i);
    memcpy(&ascending, &x, sizeof(x));
    const uint32_t of_nan = task.nan_is_lowest ? 0 : ~0U;
    ascending = x != x ? of_nan : x < 0 ? ~ascending : ascending | kSign;
  } else {
    ascending = static_cast<uint32_t>(Load<int64_t>(task.dtype, at[1], i)) ^ kSign;
  }
  static_cast<int64_t*>(at[0])[i] = (i / task.size) << 32 | ~ascending;
}

inline int64_t Count(const TakeTopTask& task) { return task.rows * task.k; }
GRAPHKIT_EVERYWHERE void Element(const TakeTopTask& task, const Operands& at, int64_t i) {
  const int64_t start = i / task.k * task.size;
  const int64_t position = static_cast<const int64_t*>(at[3])[start + i % task.k];
  Store(task.dtype, at[0], i, Load<double>(task.dtype, at[2], position));
  Store(task.index_dtype, at[1], i, position - start);
}

}  // namespace graphkit::gpu
