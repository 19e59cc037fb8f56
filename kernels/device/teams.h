// Tasks that are done by calling Part(task, operands, i, team) for each i below Parts(task). All
// kTeamSize members of a team make the call together; on a GPU they are a block. A team has
//
//   rank(), size()          Which member this is, of how many.
//   Reduce(value, combine)  Gives every member the combination of all their values.
//   Shared<T>()             Memory that they share, for kTile * (kTile + 1) words of up to 8 bytes.
//   Wait()                  Until all have come this far.
#pragma once

#include "graphkit/kernels/device/elements.h"

namespace graphkit::gpu {

inline constexpr int kTeamSize = 256;
inline constexpr int kTile = 32;

GRAPHKIT_EVERYWHERE int64_t Tiles(int64_t size) { return (size + kTile - 1) / kTile; }

// Through a tile, so that both reads and writes go along rows. Its odd pitch spreads a column over
// all the banks of shared memory.
inline int64_t Parts(const TransposeTask& task) {
  return task.batch * Tiles(task.rows) * Tiles(task.columns);
}
template <typename Team>
GRAPHKIT_EVERYWHERE void Part(const TransposeTask& task, const Operands& at, int64_t i,
                              Team& team) {
  const int64_t left = Peel(i, Tiles(task.columns)) * kTile;
  const int64_t top = Peel(i, Tiles(task.rows)) * kTile;
  const int64_t matrix = i * task.rows * task.columns;
  WithWord(task.width, [&](auto zero) {
    using Word = decltype(zero);
    Word* tile = team.template Shared<Word>();
    for (int k = team.rank(); k < kTile * kTile; k += team.size()) {
      const int y = k / kTile;
      const int x = k % kTile;
      if (top + y < task.rows && left + x < task.columns) {
        tile[y * (kTile + 1) + x] =
            static_cast<const Word*>(at[1])[matrix + (top + y) * task.columns + left + x];
      }
    }
    team.Wait();
    for (int k = team.rank(); k < kTile * kTile; k += team.size()) {
      const int x = k / kTile;
      const int y = k % kTile;
      if (top + y < task.rows && left + x < task.columns) {
        static_cast<Word*>(at[0])[matrix + (left + x) * task.rows + top + y] =
            tile[y * (kTile + 1) + x];
      }
    }
    team.Wait();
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

  Function function;
};

// Floats are summed as doubles, as on the CPU.
template <typename Team>
GRAPHKIT_EVERYWHERE void ReduceLine(const ReduceTask& task, const Operands& at, int64_t line,
                                    Team& team) {
  const Lines& lines = task.lines;
  const int64_t start = StartOf(lines, line);
  const Combining combine = {task.combine};
  const auto reduce = [&](auto total) {
    using T = decltype(total);
    if (task.combine == Function::kMul) total = 1;
    if (task.combine == Function::kMin || task.combine == Function::kMax)
      total = Load<T>(lines.dtype, at[1], start);
    for (int64_t k = team.rank(); k < lines.size; k += team.size())
      total = combine(total, Load<T>(lines.dtype, at[1], start + k * lines.inner));
    total = team.Reduce(total, combine);
    if (team.rank() == 0)
      Store(lines.dtype, at[0], line, task.averages ? total / static_cast<T>(lines.size) : total);
  };
  IsFloating(lines.dtype) ? reduce(double{}) : reduce(int64_t{});
}

GRAPHKIT_EVERYWHERE bool SharesLines(const Lines& lines) {
  return lines.size >= (lines.inner == 1 ? 64 : 1024);
}

inline int64_t Parts(const ReduceTask& task) {
  const int64_t count = task.lines.outer * task.lines.inner;
  return SharesLines(task.lines) ? count : (count + kTeamSize - 1) / kTeamSize;
}
template <typename Team>
GRAPHKIT_EVERYWHERE void Part(const ReduceTask& task, const Operands& at, int64_t i, Team& team) {
  if (SharesLines(task.lines)) return ReduceLine(task, at, i, team);
  Alone alone;
  const int64_t end = Smaller((i + 1) * kTeamSize, task.lines.outer * task.lines.inner);
  for (int64_t line = i * kTeamSize + team.rank(); line < end; line += team.size())
    ReduceLine(task, at, line, alone);
}

inline int64_t Parts(const SoftmaxTask& task) { return task.rows; }
template <typename Team>
GRAPHKIT_EVERYWHERE void Part(const SoftmaxTask& task, const Operands& at, int64_t row,
                              Team& team) {
  const int64_t begin = row * task.size + team.rank();
  const int64_t end = (row + 1) * task.size;
  const auto logit = [&](int64_t i) { return Load<float>(task.dtype, at[1], i); };
  float largest = -INFINITY;
  for (int64_t i = begin; i < end; i += team.size()) largest = Larger(largest, logit(i));
  largest = team.Reduce(largest, Combining{Function::kMax});
  float sum = 0;
  for (int64_t i = begin; i < end; i += team.size()) sum += expf(logit(i) - largest);
  sum = team.Reduce(sum, Combining{Function::kAdd});
  for (int64_t i = begin; i < end; i += team.size()) {
    const float shifted = logit(i) - largest;
    Store(task.dtype, at[0], i, task.takes_log ? shifted - logf(sum) : expf(shifted) / sum);
  }
}

}  // namespace graphkit::gpu
