// The kernels of TopK.
#pragma once

#include "graphkit/kernels/device/own/block.h"

namespace graphkit::gpu {

// Lower for a larger element. -0 ranks with 0.
GRAPHKIT_EVERYWHERE uint32_t RankOf(const Ranking& ranking, const void* data, int64_t i) {
  constexpr uint32_t kSign = 1U << 31;
  if (!IsFloating(ranking.dtype))
    return ~(static_cast<uint32_t>(Load<int64_t>(ranking.dtype, data, i)) ^ kSign);
  const auto x = Load<float>(ranking.dtype, data, i);
  if (x != x) return ranking.nan_is_lowest ? ~0U : 0;
  return x < 0 ? BitCast<uint32_t>(x) : x == 0 ? ~kSign : ~(BitCast<uint32_t>(x) | kSign);
}

inline int64_t Count(const RankKeysTask& task) { return task.ranking.rows * task.ranking.size; }
GRAPHKIT_EVERYWHERE void Element(const RankKeysTask& task, const Operands& at, int64_t i) {
  int64_t row = i;
  Peel(row, task.ranking.size);
  static_cast<int64_t*>(at[0])[i] = row << 32 | RankOf(task.ranking, at[1], i);
}

// A bitonic network sorts runs that are just long enough for k. Then pairs of runs are merged, and
// each merge drops the worse half, until one is left.
inline int64_t Parts(const SelectTopTask& task) {
  return task.ranking.rows * CeilDiv(task.candidates, task.piece);
}
inline int SharedBytes(const SelectTopTask& task) { return task.piece * 8; }
template <typename Block>
GRAPHKIT_EVERYWHERE void Part(const SelectTopTask& task, const Operands& at, int64_t part,
                              Block& block) {
  constexpr uint64_t kNone = ~uint64_t{0};
  int64_t row = part;
  const int64_t first = Peel(row, CeilDiv(task.candidates, task.piece)) * task.piece;
  const int64_t start = row * task.ranking.size;
  auto* keys = block.template Shared<uint64_t>();
  const auto for_each = [&](int count, auto visit) {
    block.Each([&](int thread) {
      for (int i = thread; i < count; i += kBlockSize) visit(i);
    });
  };
  // A key is a rank and then a position in the row, so that the first of equals wins.
  for_each(task.piece, [&](int i) {
    const int64_t position =
        first + i >= task.candidates ? -1
        : at[2] == nullptr           ? start + first + i
                           : static_cast<const int64_t*>(at[2])[row * task.candidates + first + i];
    keys[i] = position < 0
                  ? kNone
                  : uint64_t{RankOf(task.ranking, at[1], position)} << 32 | (position - start);
  });
  // In runs of `length` that start `pitch` apart, orders each key whose index lacks `bit` and the
  // one whose index differs from its own by `mask`.
  const auto order_pairs = [&](int length, int pitch, int bit, int mask) {
    for_each(task.piece / pitch * length / 2, [&](int pair) {
      const int within = pair & (length / 2 - 1);
      const int low = (pair - within) * 2 * (pitch / length) + 2 * within - (within & (bit - 1));
      const uint64_t a = keys[low];
      const uint64_t b = keys[low ^ mask];
      keys[low] = Smaller(a, b);
      keys[low ^ mask] = Larger(a, b);
    });
  };
  int run = 1;
  for (; run < task.k; run *= 2) {
    order_pairs(2 * run, 2 * run, run, 2 * run - 1);
    for (int bit = run / 2; bit > 0; bit /= 2) order_pairs(2 * run, 2 * run, bit, bit);
  }
  for (int gap = run; gap < task.piece; gap *= 2) {
    for_each(task.piece / (2 * gap) * run, [&](int i) {
      const int within = i & (run - 1);
      uint64_t* kept = keys + (i - within) * (2 * gap / run);
      kept[within] = Smaller(kept[within], kept[gap + run - 1 - within]);
    });
    for (int bit = run / 2; bit > 0; bit /= 2) order_pairs(run, 2 * gap, bit, bit);
  }
  for_each(task.k, [&](int i) {
    static_cast<int64_t*>(at[0])[part * task.k + i] =
        keys[i] == kNone ? -1 : start + static_cast<uint32_t>(keys[i]);
  });
}

inline int64_t Count(const TakeTopTask& task) { return task.ranking.rows * task.k; }
GRAPHKIT_EVERYWHERE void Element(const TakeTopTask& task, const Operands& at, int64_t i) {
  const DType dtype = task.ranking.dtype;
  int64_t row = i;
  const int64_t place = Peel(row, task.k);
  const int64_t position = static_cast<const int64_t*>(at[3])[row * task.listed + place];
  IsFloating(dtype) ? Store(dtype, at[0], i, Load<float>(dtype, at[2], position))
                    : Store(dtype, at[0], i, Load<int64_t>(dtype, at[2], position));
  Store(task.index_dtype, at[1], i, position - row * task.ranking.size);
}

}  // namespace graphkit::gpu
