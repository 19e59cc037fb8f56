// Kernels in which a team of threads goes along each line: reductions, ArgMax and softmax.
#pragma once

#include "graphkit/kernels/device/own/block.h"

namespace graphkit::gpu {

template <typename Task>
struct InTeams : Task {
  int team;
};

// Where a piece of a line lies.
struct Piece {
  int64_t outer, within;  // Its line's place along the first and the last axis.
  int64_t begin, end;
};

GRAPHKIT_EVERYWHERE int64_t PieceCount(const Lines& lines) {
  return lines.outer * lines.pieces * lines.inner;
}

// Calls write(i, combination of read(piece, k) for every k in piece i) for this part's pieces.
template <typename T, typename Block, typename Read, typename Combine, typename Write>
GRAPHKIT_EVERYWHERE void Fold(const Lines& lines, int team, int64_t part, Block& block, T none,
                              Read read, Combine combine, Write write) {
  const int teams = kBlockSize / team;
  const int64_t length = CeilDiv(lines.size, lines.pieces);
  // Neighbouring threads read neighbouring elements, which may belong to different lines.
  const bool interleaves = lines.inner > 1;
  T* totals = block.template Shared<T>();
  block.Each([&](int thread) {
    const int which = interleaves ? thread % teams : thread / team;
    const int member = interleaves ? thread / teams : thread % team;
    T total = none;
    if (int64_t i = part * teams + which; i < PieceCount(lines)) {
      const int64_t within = Peel(i, lines.inner);
      const int64_t begin = Peel(i, lines.pieces) * length;
      const Piece piece = {i, within, begin, Smaller(begin + length, lines.size)};
      GRAPHKIT_UNROLL_BY_FOUR
      for (int64_t k = begin + member; k < piece.end; k += team)
        total = combine(total, read(piece, k));
    }
    totals[which * team + member] = total;
  });
  Private<Block, T> total;
  block.Each([&](int thread) { total[thread] = totals[thread]; });
  block.Reduce(total, team, combine);
  block.Each([&](int thread) {
    const int64_t i = part * teams + thread / team;
    if (thread % team == 0 && i < PieceCount(lines)) write(i, total[thread]);
  });
}

// Lines that lie side by side leave room for a warp's worth of them.
inline int LargestTeam(const Lines& lines) { return kBlockSize / TeamFor(lines.inner, 1, 32); }
inline int TeamFor(const Lines& lines) {
  return TeamFor(CeilDiv(lines.size, lines.pieces), 8, LargestTeam(lines));
}

// What a form computes in, and whether it can read plain floats without asking their dtype.
template <typename Task, typename T, bool kIsFloat32>
struct Folding : InTeams<Task> {
  GRAPHKIT_EVERYWHERE T Read(const void* x, int64_t i) const {
    return Load<T>(kIsFloat32 ? DType::kFloat32 : this->lines.dtype, x, i);
  }
};

template <typename Real, typename Task, typename Visit>
void WithFolding(const Task& task, Visit visit) {
  const InTeams<Task> in_teams = {task, TeamFor(task.lines)};
  if (task.lines.dtype == DType::kFloat32) return visit(Folding<Task, Real, true>{in_teams});
  if (IsFloating(task.lines.dtype)) return visit(Folding<Task, Real, false>{in_teams});
  visit(Folding<Task, int64_t, false>{in_teams});
}
template <typename Task, typename T, bool kIsFloat32>
int64_t Parts(const Folding<Task, T, kIsFloat32>& task) {
  return CeilDiv(PieceCount(task.lines), kBlockSize / task.team);
}
template <typename Task, typename T, bool kIsFloat32>
int SharedBytes(const Folding<Task, T, kIsFloat32>& /*task*/) {
  return sizeof(int64_t) * 2 * kBlockSize;
}

template <typename Visit>
void WithForm(const ReduceTask& task, Visit visit) {
  WithFolding<double>(task, visit);
}
template <typename T, bool kIsFloat32, typename Block>
GRAPHKIT_EVERYWHERE void Part(const Folding<ReduceTask, T, kIsFloat32>& task, const Operands& at,
                              int64_t part, Block& block) {
  using F = ScalarFunction;
  using Limits = std::numeric_limits<T>;
  const Lines& lines = task.lines;
  const F function = task.combine;
  const T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const T lowest = Limits::has_infinity ? -highest : Limits::lowest();
  const auto read = [&](const Piece& piece, int64_t k) {
    return task.Read(at[1], (piece.outer * lines.size + k) * lines.inner + piece.within);
  };
  const auto write = [&](int64_t i, T total) {
    Store(task.out_dtype, at[0], i, total / static_cast<T>(task.divisor));
  };
  const auto fold = [&](T none, auto formula) {
    const auto combine = [&](T a, T b) { return static_cast<T>(formula(a, b)); };
    Fold(lines, task.team, part, block, none, read, combine, write);
  };
  if (function == F::kAdd) fold(0, scalar::Formula<F::kAdd>{});
  if (function == F::kMul) fold(1, scalar::Formula<F::kMul>{});
  if (function == F::kMin) fold(highest, scalar::Formula<F::kMin>{});
  if (function == F::kMax) fold(lowest, scalar::Formula<F::kMax>{});
}

template <typename T>
struct Candidate {
  T value;
  int64_t position;  // -1 for none.
};

template <typename Visit>
void WithForm(const ArgExtremeTask& task, Visit visit) {
  WithFolding<float>(task, visit);
}
template <typename T, bool kIsFloat32, typename Block>
GRAPHKIT_EVERYWHERE void Part(const Folding<ArgExtremeTask, T, kIsFloat32>& task,
                              const Operands& at, int64_t part, Block& block) {
  const Lines& lines = task.lines;
  const auto read = [&](const Piece& piece, int64_t k) {
    const auto offset = [&](int64_t size, int64_t position) {
      return (piece.outer * size + position) * lines.inner + piece.within;
    };
    if (at[2] != nullptr) k = static_cast<const int64_t*>(at[2])[offset(lines.size, k)];
    return Candidate<T>{task.Read(at[1], offset(task.whole_size, k)), k};
  };
  const auto beats = [&](T a, T b) {
    return (task.wants_largest ? a > b : a < b) || (b != b && a == a);
  };
  const auto better = [&](Candidate<T> a, Candidate<T> b) {
    if (a.position < 0 || b.position < 0) return a.position < 0 ? b : a;
    return beats(a.value, b.value) || (!beats(b.value, a.value) && a.position < b.position) ? a : b;
  };
  Fold(lines, task.team, part, block, Candidate<T>{0, -1}, read, better,
       [&](int64_t i, Candidate<T> best) { Store(task.position_dtype, at[0], i, best.position); });
}

template <typename Visit>
void WithForm(const SoftmaxTask& task, Visit visit) {
  const bool in_fours = task.size % 4 == 0;
  WithLanes(InTeams<SoftmaxTask>{task, TeamFor(task.size, in_fours ? 8 : 4)}, in_fours, visit);
}
inline int64_t Parts(const InTeams<SoftmaxTask>& task) {
  return CeilDiv(task.rows, kBlockSize / task.team);
}
template <int kLanes, typename Block>
GRAPHKIT_EVERYWHERE void Part(const InLanes<InTeams<SoftmaxTask>, kLanes>& task, const Operands& at,
                              int64_t part, Block& block) {
  // Calls visit(offset, logits) for a thread's share of its row.
  const auto for_each_pack = [&](int thread, auto visit) {
    const int64_t row = part * (kBlockSize / task.team) + thread / task.team;
    const int64_t end = Smaller(row + 1, task.rows) * task.size;
    for (int64_t i = row * task.size + thread % task.team * kLanes; i < end;
         i += task.team * kLanes)
      visit(i, LoadFloats<kLanes>(task.dtype, at[1], i));
  };
  const auto larger = [](float a, float b) { return fmaxf(a, b); };  // The sum passes NaN on.
  Private<Block, float> largest;
  block.Each([&](int thread) {
    largest[thread] = -INFINITY;
    for_each_pack(thread, [&](int64_t /*i*/, Floats<kLanes> logits) {
      for (const float x : logits.lanes) largest[thread] = larger(largest[thread], x);
    });
  });
  block.Reduce(largest, task.team, larger);
  Private<Block, float> sum;
  block.Each([&](int thread) {
    sum[thread] = 0;
    for_each_pack(thread, [&](int64_t /*i*/, Floats<kLanes> logits) {
      for (const float x : logits.lanes) sum[thread] += expf(x - largest[thread]);
    });
  });
  block.Reduce(sum, task.team, Plus());
  block.Each([&](int thread) {
    const float log_sum = logf(sum[thread]);
    for_each_pack(thread, [&](int64_t i, Floats<kLanes> logits) {
      StoreFloats(task.dtype, at[0], i, MakeFloats<kLanes>([&](int lane) {
                    const float shifted = logits[lane] - largest[thread];
                    return task.takes_log ? shifted - log_sum : expf(shifted) / sum[thread];
                  }));
    });
  });
}

}  // namespace graphkit::gpu
