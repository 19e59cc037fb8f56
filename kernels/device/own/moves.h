// Kernels that only move words. Each has a form for each width, and its threads start several loads
// before their first store, since one load in flight for each thread cannot keep the memory busy.
#pragma once

#include "graphkit/kernels/device/own/block.h"

namespace graphkit::gpu {

inline constexpr int kLoadsInFlight = 4;

// The offsets of the first kOperands operands.
template <int kOperands>
GRAPHKIT_EVERYWHERE std::array<int64_t, kOperands> Locate(const Grid& grid, int64_t index) {
  std::array<int64_t, kOperands> offsets{};
  for (int axis = 0; axis < grid.rank; ++axis) {
    const int64_t coordinate = axis + 1 == grid.rank ? index : Peel(index, grid.sizes[axis]);
    GRAPHKIT_UNROLL
    for (int k = 0; k < kOperands; ++k) offsets[k] += coordinate * grid.strides[axis][k];
  }
  return offsets;
}

template <typename Task, typename Word>
struct InWords : Task {};

template <typename Visit>
void WithForm(const CopyTask& task, Visit visit) {
  WithWord(task.width, [&](auto word) { visit(InWords<CopyTask, decltype(word)>{task}); });
}
inline int64_t Parts(const CopyTask& task) {
  return CeilDiv(task.grid.count, int64_t{kLoadsInFlight} * kBlockSize);
}
template <typename Word, typename Block>
GRAPHKIT_EVERYWHERE void Part(const InWords<CopyTask, Word>& task, const Operands& at, int64_t part,
                              Block& block) {
  block.Each([&](int thread) {
    const auto index = [&](int k) { return (part * kLoadsInFlight + k) * kBlockSize + thread; };
    std::array<Word, kLoadsInFlight> words{};
    std::array<int64_t, kLoadsInFlight> targets{};
    GRAPHKIT_UNROLL
    for (int k = 0; k < kLoadsInFlight; ++k) {
      const std::array<int64_t, 2> offsets = Locate<2>(task.grid, index(k));
      targets[k] = offsets[0];
      if (index(k) < task.grid.count && at[1] != nullptr)
        words[k] = static_cast<const Word*>(at[1])[offsets[1]];
    }
    GRAPHKIT_UNROLL
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (index(k) < task.grid.count) static_cast<Word*>(at[0])[targets[k]] = words[k];
    }
  });
}

template <typename Visit>
void WithForm(const GatherTask& task, Visit visit) {
  WithWord(task.width, [&](auto word) { visit(InWords<GatherTask, decltype(word)>{task}); });
}
inline int64_t Count(const GatherTask& task) { return task.rows * task.picks * task.run; }
template <typename Word>
GRAPHKIT_EVERYWHERE void Element(const InWords<GatherTask, Word>& task, const Operands& at,
                                 int64_t i) {
  int64_t row = i;
  const int64_t within = Peel(row, task.run);
  const int64_t pick = Peel(row, task.picks);
  int64_t item = row;
  Peel(item, task.rows_per_batch);
  const int64_t index = static_cast<const int64_t*>(at[2])[item * task.picks + pick];
  static_cast<Word*>(at[0])[i] =
      static_cast<const Word*>(at[1])[(row * task.limit + index) * task.run + within];
}

// A square tile goes through shared memory, so that both reads and writes run along rows.
template <typename Word, int kLanes>
struct Transposing : TransposeTask {
  static constexpr int kSide = kLanes == 1 ? 32 : 64;
  // An odd number of banks apart, which spreads a column over all of them.
  static constexpr int kPitch = kSide + (sizeof(Word) < 4 ? 4 / sizeof(Word) : 1);
  static constexpr int kThreadsAcross = kSide / kLanes;
  static constexpr int kThreadsDown = kBlockSize / kThreadsAcross;
  static_assert(kThreadsDown * kLoadsInFlight == kSide);
};

template <typename Visit>
void WithForm(const TransposeTask& task, Visit visit) {
  WithWord(task.width, [&](auto word) {
    using Word = decltype(word);
    if constexpr (sizeof(Word) <= 4) {
      if (task.in_fours) return visit(Transposing<Word, 4>{task});
    }
    if constexpr (sizeof(Word) <= 8) visit(Transposing<Word, 1>{task});
  });
}
template <typename Word, int kLanes>
int64_t Parts(const Transposing<Word, kLanes>& task) {
  return task.batch * CeilDiv(task.rows, task.kSide) * CeilDiv(task.columns, task.kSide);
}
template <typename Word, int kLanes>
int SharedBytes(const Transposing<Word, kLanes>& task) {
  return task.kSide * task.kPitch * sizeof(Word);
}
template <typename Word, int kLanes, typename Block>
GRAPHKIT_EVERYWHERE void Part(const Transposing<Word, kLanes>& task, const Operands& at,
                              int64_t part, Block& block) {
  using Form = Transposing<Word, kLanes>;
  const int64_t left = Peel(part, CeilDiv(task.columns, Form::kSide)) * Form::kSide;
  const int64_t top = Peel(part, CeilDiv(task.rows, Form::kSide)) * Form::kSide;
  const int64_t matrix = part * task.rows * task.columns;
  const auto width = static_cast<int>(Smaller<int64_t>(task.columns - left, Form::kSide));
  const auto height = static_cast<int>(Smaller<int64_t>(task.rows - top, Form::kSide));
  Word* tile = block.template Shared<Word>();
  block.Each([&](int thread) {
    const int x = thread % Form::kThreadsAcross * kLanes;
    const int y = thread / Form::kThreadsAcross;
    Word* from = static_cast<Word*>(at[1]) + matrix + (top + y) * task.columns + left + x;
    std::array<Pack<Word, kLanes>, kLoadsInFlight> packs{};
    GRAPHKIT_UNROLL
    for (int k = 0; k < kLoadsInFlight; ++k) {
      if (x < width && y + k * Form::kThreadsDown < height)
        packs[k] = PackAt<kLanes>(from, task.columns * k * Form::kThreadsDown);
    }
    GRAPHKIT_UNROLL
    for (int k = 0; k < kLoadsInFlight; ++k) {
      GRAPHKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane)
        tile[(y + k * Form::kThreadsDown) * Form::kPitch + x + lane] = packs[k][lane];
    }
  });
  block.Each([&](int thread) {
    const int y = thread % Form::kThreadsAcross * kLanes;
    const int x = thread / Form::kThreadsAcross;
    Word* to = static_cast<Word*>(at[0]) + matrix + (left + x) * task.rows + top + y;
    GRAPHKIT_UNROLL
    for (int k = 0; k < kLoadsInFlight; ++k) {
      Pack<Word, kLanes> pack;
      GRAPHKIT_UNROLL
      for (int lane = 0; lane < kLanes; ++lane)
        pack[lane] = tile[(y + lane) * Form::kPitch + x + k * Form::kThreadsDown];
      if (y < height && x + k * Form::kThreadsDown < width)
        PackAt<kLanes>(to, task.rows * k * Form::kThreadsDown) = pack;
    }
  });
}

}  // namespace graphkit::gpu
