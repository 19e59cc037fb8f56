// Tasks that are done by calling Part(task, operands, i, block) for each i below Parts(task). All
// kBlockSize threads of a block make the call together. A block has
//
//   rank(), size()          Which thread this is, of how many.
//   Reduce(value, combine)  Gives every thread the combination of all their values.
//   Shared<T>()             Memory that they share, for kTile * (kTile + 1) words of up to 8 bytes.
//   Wait()                  Returns once all the threads have come this far.
#pragma once

#include "graphkit/kernels/device/elements.h"

namespace graphkit::gpu {

inline constexpr int kBlockSize = 256;
inline constexpr int kTile = 32;

GRAPHKIT_EVERYWHERE int64_t Tiles(int64_t size) { return (size + kTile - 1) / kTile; }

// Through a tile, so that both reads and writes go along rows. Its odd pitch spreads a column over
// all the banks of shared memory.
inline int64_t Parts(const TransposeTask& task) {
  return task.batch * Tiles(task.rows) * Tiles(task.columns);
}
template <typename Block>
GRAPHKIT_EVERYWHERE void Part(const TransposeTask& task, const Operands& at, int64_t i,
                              Block& block) {
  const int64_t left = Peel(i, Tiles(task.columns)) * kTile;
  const int64_t top = Peel(i, Tiles(task.rows)) * kTile;
  const int64_t matrix = i * task.rows * task.columns;
  WithWord(task.width, [&](auto zero) {
    using Word = decltype(zero);
    Word* tile = block.template Shared<Word>();
    for (int k = block.rank(); k < kTile * kTile; k += block.size()) {
      const int y = k / kTile;
      const int x = k % kTile;
      if (top + y < task.rows && left + x < task.columns) {
        tile[y * (kTile + 1) + x] =
            static_cast<const Word*>(at[1])[matrix + (top + y) * task.columns + left + x];
      }
    }
    block.Wait();
    for (int k = block.rank(); k < kTile * kTile; k += block.size()) {
      const int x = k / kTile;
      const int y = k % kTile;
      if (top + y < task.rows && left + x < task.columns) {
        static_cast<Word*>(at[0])[matrix + (left + x) * task.rows + top + y] =
            tile[y * (kTile + 1) + x];
      }
    }
    block.Wait();
  });
}

// For lines that are too short to share, or that lie side by side.
struct Alone {
  GRAPHKIT_EVERYWHERE static int rank() { return 0; }
  GRAPHKIT_EVERYWHERE static int size() { return 1; }
  template <typename T, typename Combine>
  GRAPHKIT_EVERYWHERE static T Reduce(T value, Combine /*combine*/) {
    return value;
  }
};

struct Combining {
  template <typename T>
  GRAPHKIT_EVERYWHERE T operator()(T a, T b) const {
    return Apply(function, a, b);
  }

  ScalarFunction function;
};

// Floats are summed as doubles, as on the CPU.
template <typename Block>
GRAPHKIT_EVERYWHERE void ReduceLine(const ReduceTask& task, const Operands& at, int64_t line,
                                    Block& block) {
  const Lines& lines = task.lines;
  const int64_t start = StartOf(lines, line);
  const Combining combine = {task.combine};
  const auto reduce = [&](auto total) {
    using T = decltype(total);
    if (task.combine == ScalarFunction::kMul) total = 1;
    if (task.combine == ScalarFunction::kMin || task.combine == ScalarFunction::kMax)
      total = Load<T>(lines.dtype, at[1], start);
    for (int64_t k = block.rank(); k < lines.size; k += block.size())
      total = combine(total, Load<T>(lines.dtype, at[1], start + k * lines.inner));
    total = block.Reduce(total, combine);
    if (block.rank() == 0)
      Store(lines.dtype, at[0], line, task.averages ? total / static_cast<T>(lines.size) : total);
  };
  IsFloating(lines.dtype) ? reduce(double{}) : reduce(int64_t{});
}

GRAPHKIT_EVERYWHERE bool SharesLines(const Lines& lines) {
  return lines.size >= (lines.inner == 1 ? 64 : 1024);
}

inline int64_t Parts(const ReduceTask& task) {
  const int64_t count = task.lines.outer * task.lines.inner;
  return SharesLines(task.lines) ? count : (count + kBlockSize - 1) / kBlockSize;
}
template <typename Block>
GRAPHKIT_EVERYWHERE void Part(const ReduceTask& task, const Operands& at, int64_t i, Block& block) {
  if (SharesLines(task.lines)) return ReduceLine(task, at, i, block);
  Alone alone;
  const int64_t end = Smaller((i + 1) * kBlockSize, task.lines.outer * task.lines.inner);
  for (int64_t line = i * kBlockSize + block.rank(); line < end; line += block.size())
    ReduceLine(task, at, line, alone);
}

inline int64_t Parts(const SoftmaxTask& task) { return task.rows; }
template <typename Block>
GRAPHKIT_EVERYWHERE void Part(const SoftmaxTask& task, const Operands& at, int64_t row,
                              Block& block) {
  const int64_t begin = row * task.size + block.rank();
  const int64_t end = (row + 1) * task.size;
  const auto logit = [&](int64_t i) { return Load<float>(task.dtype, at[1], i); };
  float largest = -INFINITY;
  for (int64_t i = begin; i < end; i += block.size()) largest = Larger(largest, logit(i));
  largest = block.Reduce(largest, Combining{ScalarFunction::kMax});
  float sum = 0;
  for (int64_t i = begin; i < end; i += block.size()) sum += expf(logit(i) - largest);
  sum = block.Reduce(sum, Combining{ScalarFunction::kAdd});
  for (int64_t i = begin; i < end; i += block.size()) {
    const float shifted = logit(i) - largest;
    Store(task.dtype, at[0], i, task.takes_log ? shifted - logf(sum) : expf(shifted) / sum);
  }
}

}  // namespace graphkit::gpu
