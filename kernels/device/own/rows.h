// The interpreter of a RowsTask. Each thread keeps its values in slots of shared memory that no
// other thread touches, because registers cannot be indexed.
#pragma once

#include "graphkit/kernels/device/own/moves.h"

namespace graphkit::gpu {

struct Interpreting : RowsTask {
  int team;  // The threads that share a row, or 0 if no step needs whole rows.
};

template <typename Visit>
void WithForm(const RowsTask& task, Visit visit) {
  const bool in_fours =
      task.columns % 4 == 0 && sizeof(Floats<4>) * task.slot_count * kBlockSize <= kMostSharedBytes;
  bool has_means = false;
  for (int i = 0; i < task.step_count; ++i) has_means = has_means || task.steps[i].is_mean;
  WithLanes(Interpreting{task, has_means ? TeamFor(task.columns, in_fours ? 4 : 1) : 0}, in_fours,
            visit);
}
template <int kLanes>
int64_t Parts(const InLanes<Interpreting, kLanes>& task) {
  return task.team > 0 ? CeilDiv(task.rows, kBlockSize / task.team)
                       : CeilDiv(task.rows * task.columns / kLanes, kBlockSize);
}
template <int kLanes>
int SharedBytes(const InLanes<Interpreting, kLanes>& task) {
  return task.slot_count * kBlockSize * sizeof(Floats<kLanes>);
}

// One thread's view of a RowsTask.
template <int kLanes>
struct RowValues {
  GRAPHKIT_EVERYWHERE Floats<kLanes>& operator[](int slot) const {
    const int at = slot * kBlockSize;
    return slots[at];
  }

  GRAPHKIT_EVERYWHERE void LoadInputs(int64_t row, int64_t column) const {
    for (int first = 0; first < task.input_count; first += kLoadsInFlight) {
      std::array<Floats<kLanes>, kLoadsInFlight> loaded{};
      GRAPHKIT_UNROLL
      for (int k = 0; k < kLoadsInFlight; ++k) {
        if (first + k >= task.input_count) break;
        const RowsTask::Input input = task.inputs[first + k];
        auto* data = static_cast<float*>(at[1 + first + k]);
        const int64_t own_row = input.has_rows ? row : 0;
        loaded[k] = input.has_columns ? PackAt<kLanes>(data, own_row * task.columns + column)
                                      : Repeated<kLanes>(data[own_row]);
      }
      GRAPHKIT_UNROLL
      for (int k = 0; k < kLoadsInFlight; ++k) {
        if (first + k < task.input_count) (*this)[first + k] = loaded[k];
      }
    }
  }

  // The means among these steps are in their slots already.
  GRAPHKIT_EVERYWHERE void Compute(int begin, int end) const {
    for (int i = begin; i < end; ++i) {
      const RowsTask::Step step = task.steps[i];
      if (!step.is_mean)
        (*this)[step.out] = ApplyToLanes(step.function, (*this)[step.a], (*this)[step.b]);
    }
  }

  const RowsTask& task;
  const Operands& at;
  Floats<kLanes>* slots;
};

// There is a pass along the row for each mean, and one for the result. If a team covers its row at
// once, each pass goes on from the last. Otherwise it starts again from the inputs.
template <int kLanes, typename Block>
GRAPHKIT_EVERYWHERE void Part(const InLanes<Interpreting, kLanes>& task, const Operands& at,
                              int64_t part, Block& block) {
  const auto values_of = [&](int thread) {
    return RowValues<kLanes>{task, at, block.template Shared<Floats<kLanes>>() + thread};
  };
  const int64_t reach = task.team > 0 ? int64_t{task.team} * kLanes : task.columns;
  Private<Block, float> sum;
  for (int begin = 0, end = 0;; begin = ++end) {
    while (end < task.step_count && !task.steps[end].is_mean) ++end;
    const bool is_last = end == task.step_count;
    const bool goes_on = begin > 0 && reach >= task.columns;
    block.Each([&](int thread) {
      const RowValues<kLanes> values = values_of(thread);
      int64_t row = part * kBlockSize + thread;
      int64_t column = Peel(row, task.team > 0 ? task.team : task.columns / kLanes) * kLanes;
      if (begin > 0) {
        values[task.steps[begin - 1].out] =
            Repeated<kLanes>(sum[thread] / static_cast<float>(task.columns));
      }
      sum[thread] = 0;
      for (; row < task.rows && column < task.columns; column += reach) {
        if (!goes_on) values.LoadInputs(row, column);
        values.Compute(goes_on ? begin : 0, end);
        const Floats<kLanes> result = values[is_last ? task.steps[end - 1].out : task.steps[end].a];
        if (is_last)
          PackAt<kLanes>(static_cast<float*>(at[0]), row * task.columns + column) = result;
        for (const float x : result.lanes) sum[thread] += x;
      }
    });
    if (is_last) return;
    block.Reduce(sum, task.team, Plus());
  }
}

}  // namespace graphkit::gpu
