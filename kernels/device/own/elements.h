// Kernels that compute each element by itself.
#pragma once

#include "graphkit/kernels/device/own/moves.h"

namespace graphkit::gpu {

inline int64_t Count(const MapTask& task) { return task.grid.count; }
GRAPHKIT_EVERYWHERE void Element(const MapTask& task, const Operands& at, int64_t i) {
  const Grid::Offsets offsets = Locate<Grid::kMaxOperands>(task.grid, i);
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

template <typename Visit>
void WithForm(const EpilogueTask& task, Visit visit) {
  WithLanes(task, (task.inner > 1 ? task.inner : task.channels) % 4 == 0, visit);
}
template <int kLanes>
int64_t Count(const InLanes<EpilogueTask, kLanes>& task) {
  return task.count / kLanes;
}
template <int kLanes>
GRAPHKIT_EVERYWHERE void Element(const InLanes<EpilogueTask, kLanes>& task, const Operands& at,
                                 int64_t pack) {
  const int64_t i = pack * kLanes;
  int64_t rest = i;
  if (task.inner > 1) Peel(rest, task.inner);
  const int64_t channel = Peel(rest, task.channels);
  const auto per_channel = [&](void* values) {
    auto* floats = static_cast<float*>(values);
    return task.inner > 1 ? Repeated<kLanes>(floats[channel]) : PackAt<kLanes>(floats, channel);
  };
  Floats<kLanes> x = LoadFloats<kLanes>(task.dtype, at[1], i);
  if (at[2] != nullptr) x = ApplyToLanes<ScalarFunction::kMul>(x, per_channel(at[2]));
  if (at[3] != nullptr) x = ApplyToLanes<ScalarFunction::kAdd>(x, per_channel(at[3]));
  if (at[4] != nullptr)
    x = ApplyToLanes<ScalarFunction::kAdd>(x, LoadFloats<kLanes>(task.dtype, at[4], i));
  StoreFloats(task.dtype, at[0], i, ApplyToLanes(task.activation, x, Repeated<kLanes>(task.alpha)));
}

inline int64_t Count(const ResizeTask& task) {
  return task.batch * task.height * task.width * task.channels;
}
GRAPHKIT_EVERYWHERE void Element(const ResizeTask& task, const Operands& at, int64_t i) {
  int64_t image = i;
  const int64_t channel = Peel(image, task.channels);
  const int64_t x = Peel(image, task.width);
  const int64_t y = Peel(image, task.height);
  const auto pixel = [&](int64_t row, int64_t column) {
    const int64_t position = (image * task.rows.size + row) * task.columns.size + column;
    return Load<float>(task.dtype, at[1], position * task.channels + channel);
  };
  if (!task.interpolates)
    return Store(task.dtype, at[0], i, pixel(task.rows.Nearest(y), task.columns.Nearest(x)));
  const Sampler::Pair row = task.rows.Between(y);
  const Sampler::Pair column = task.columns.Between(x);
  static_cast<float*>(at[0])[i] =
      row.Mix(column.Mix(pixel(row.low, column.low), pixel(row.low, column.high)),
              column.Mix(pixel(row.high, column.low), pixel(row.high, column.high)));
}

}  // namespace graphkit::gpu
