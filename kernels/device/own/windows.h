// Pooling and depthwise convolution; and plain loops for any convolution that cuDNN declines.
#pragma once

#include <cfloat>

#include "graphkit/kernels/device/own/block.h"

namespace graphkit::gpu {

GRAPHKIT_EVERYWHERE int64_t Volume(const Sliding::Three& sizes) {
  return int64_t{sizes[0]} * sizes[1] * sizes[2];
}

// How [items, channels, positions] lie in memory.
struct Planes {
  GRAPHKIT_EVERYWHERE Planes(const Sliding& s, int64_t channel_count, const Sliding::Three& sizes)
      : channels(channel_count),
        positions(Volume(sizes)),
        lanes(s.dtype == DType::kInt8 ? 4
              : s.channels_first      ? 1
                                      : channel_count) {}

  // Of position 0. Each further one is `lanes` on.
  GRAPHKIT_EVERYWHERE int64_t Start(int64_t item, int64_t channel) const {
    const int64_t lane = lanes == channels ? channel : channel & (lanes - 1);
    return (item * channels + channel - lane) * positions + lane;
  }

  struct Place {
    int64_t item, channel, position;
  };
  GRAPHKIT_EVERYWHERE Place PlaceOf(int64_t offset) const {
    const int64_t lane = Peel(offset, lanes);
    const int64_t position = Peel(offset, positions);
    const int64_t first =
        lanes == channels ? 0 : Peel(offset, lanes == 4 ? channels / 4 : channels) * lanes;
    return {offset, first + lane, position};
  }

  int64_t channels, positions;
  int64_t lanes;  // How many channels lie side by side: 1, 4 or all.
};

// Calls visit(input position, filter position) for each tap that does not fall on padding.
template <typename Visit>
GRAPHKIT_EVERYWHERE void ForEachTap(const Sliding& s, int64_t position, Visit visit) {
  const int left = static_cast<int>(Peel(position, s.output[2])) * s.stride[2] - s.pad[2];
  const int top = static_cast<int>(Peel(position, s.output[1])) * s.stride[1] - s.pad[1];
  const int front = static_cast<int>(position) * s.stride[0] - s.pad[0];
  for (int i = 0; i < s.size[0]; ++i) {
    const int z = front + i * s.dilation[0];
    for (int j = 0; j < s.size[1] && z >= 0 && z < s.input[0]; ++j) {
      const int y = top + j * s.dilation[1];
      for (int k = 0; k < s.size[2] && y >= 0 && y < s.input[1]; ++k) {
        if (const int x = left + k * s.dilation[2]; x >= 0 && x < s.input[2])
          visit((z * s.input[1] + y) * s.input[2] + x, (i * s.size[1] + j) * s.size[2] + k);
      }
    }
  }
}

// The reverse: visit(output position, filter position) for each tap that falls on an input
// position.
template <typename Visit>
GRAPHKIT_EVERYWHERE void ForEachTapOnto(const Sliding& s, int64_t position, Visit visit) {
  const auto x = static_cast<int>(Peel(position, s.input[2]));
  const auto y = static_cast<int>(Peel(position, s.input[1]));
  const auto along = [&](int axis, int input, auto visit_axis) {
    for (int tap = 0; tap < s.size[axis]; ++tap) {
      const int start = input + s.pad[axis] - tap * s.dilation[axis];
      if (start >= 0 && start % s.stride[axis] == 0 && start / s.stride[axis] < s.output[axis])
        visit_axis(start / s.stride[axis], tap);
    }
  };
  along(0, static_cast<int>(position), [&](int front, int i) {
    along(1, y, [&](int top, int j) {
      along(2, x, [&](int left, int k) {
        visit((front * s.output[1] + top) * s.output[2] + left,
              (i * s.size[1] + j) * s.size[2] + k);
      });
    });
  });
}

// Each output channel reads the input channel of the same number, and the two lie alike.
inline bool SlidesInFours(const Sliding& s) {
  return !s.channels_first && s.in_channels == s.out_channels && s.in_channels % 4 == 0;
}

template <typename Visit>
void WithForm(const PoolingTask& task, Visit visit) {
  WithLanes(task, SlidesInFours(task.sliding), visit);
}
template <int kLanes>
int64_t Count(const InLanes<PoolingTask, kLanes>& task) {
  return task.sliding.OutputCount() / kLanes;
}
template <int kLanes>
GRAPHKIT_EVERYWHERE void Element(const InLanes<PoolingTask, kLanes>& task, const Operands& at,
                                 int64_t pack) {
  const Sliding& s = task.sliding;
  const Planes::Place out = Planes(s, s.out_channels, s.output).PlaceOf(pack * kLanes);
  const Planes image(s, s.in_channels, s.input);
  const int64_t start = image.Start(out.item, out.channel);
  Floats<kLanes> total = Repeated<kLanes>(task.averages ? 0 : -FLT_MAX);
  float count = 0;
  ForEachTap(s, out.position, [&](int position, int /*tap*/) {
    const Floats<kLanes> x = LoadFloats<kLanes>(s.dtype, at[1], start + position * image.lanes);
    total = MakeFloats<kLanes>([&](int i) {
      return task.averages ? total[i] + x[i] : total[i] < x[i] ? x[i] : total[i];
    });
    ++count;
  });
  if (task.averages) total = ApplyToLanes<ScalarFunction::kDiv>(total, Repeated<kLanes>(count));
  StoreFloats(s.dtype, at[0], pack * kLanes, total);
}

template <typename Visit>
void WithForm(const DepthwiseTask& task, Visit visit) {
  WithLanes(task, SlidesInFours(task.sliding), visit);
}
template <int kLanes>
int64_t Count(const InLanes<DepthwiseTask, kLanes>& task) {
  return task.sliding.OutputCount() / kLanes;
}
template <int kLanes>
GRAPHKIT_EVERYWHERE void Element(const InLanes<DepthwiseTask, kLanes>& task, const Operands& at,
                                 int64_t pack) {
  const Sliding& s = task.sliding;
  const int64_t i = pack * kLanes;
  const Planes::Place out = Planes(s, s.out_channels, s.output).PlaceOf(i);
  const Planes image(s, s.in_channels, s.input);
  const auto channel = static_cast<int>(out.channel);
  const int64_t start =
      image.Start(out.item, kLanes > 1 ? channel : channel / (s.out_channels / s.in_channels));
  Floats<kLanes> sum{};
  ForEachTap(s, out.position, [&](int position, int tap) {
    const Floats<kLanes> x = LoadFloats<kLanes>(s.dtype, at[1], start + position * image.lanes);
    const Floats<kLanes> w =
        LoadFloats<kLanes>(s.dtype, at[2], int64_t{tap} * s.out_channels + channel);
    sum = MakeFloats<kLanes>([&](int lane) { return sum[lane] + x[lane] * w[lane]; });
  });
  if (at[3] != nullptr)
    sum = ApplyToLanes<ScalarFunction::kAdd>(sum, LoadFloats<kLanes>(s.dtype, at[3], channel));
  if (at[4] != nullptr)
    sum = ApplyToLanes<ScalarFunction::kAdd>(sum, LoadFloats<kLanes>(s.dtype, at[4], i));
  StoreFloats(s.dtype, at[0], i, ApplyToLanes(task.activation, sum, Repeated<kLanes>(task.alpha)));
}

// For element `i` of the output, whose channel or row is `channel`.
template <typename T>
GRAPHKIT_EVERYWHERE T Finished(T sum, const Finish& finish, const Operands& at, int64_t channel,
                               int64_t i) {
  if (finish.adds_bias) sum += static_cast<const float*>(at[3])[channel];
  if (finish.adds_residual) sum += static_cast<const float*>(at[4])[i];
  return finish.rectifies ? scalar::Formula<ScalarFunction::kRelu>{}(sum) : sum;
}

inline int64_t Count(const ConvolutionTask& task) {
  return task.is_transposed ? task.sliding.InputCount() : task.sliding.OutputCount();
}
GRAPHKIT_EVERYWHERE void Element(const ConvolutionTask& task, const Operands& at, int64_t i) {
  const Sliding& s = task.sliding;
  const int depth = s.in_channels / task.groups;
  const int filters = s.out_channels / task.groups;
  const Planes input(s, s.in_channels, s.input);
  const Planes output(s, s.out_channels, s.output);
  const Planes filter(s, depth, s.size);
  const Planes::Place to = task.is_transposed ? input.PlaceOf(i) : output.PlaceOf(i);
  const auto channel = static_cast<int>(to.channel);
  const auto total = [&](auto sum) {
    using T = decltype(sum);
    const auto add = [&](int64_t element, int64_t weight) {
      sum += Load<T>(s.dtype, at[1], element) * Load<T>(s.dtype, at[2], weight);
    };
    if (task.is_transposed) {
      const int first = channel / depth * filters;
      ForEachTapOnto(s, to.position, [&](int position, int tap) {
        for (int c = first; c < first + filters; ++c) {
          add(output.Start(to.item, c) + position * output.lanes,
              filter.Start(c, channel % depth) + tap * filter.lanes);
        }
      });
    } else {
      const int first = channel / filters * depth;
      ForEachTap(s, to.position, [&](int position, int tap) {
        for (int c = 0; c < depth; ++c) {
          add(input.Start(to.item, first + c) + position * input.lanes,
              filter.Start(channel, c) + tap * filter.lanes);
        }
      });
    }
    return static_cast<float>(sum);
  };
  Store(s.dtype, at[0], i,
        s.dtype == DType::kInt8 ? Larger(Smaller(rintf(total(0) * task.scale), 127.0F), -128.0F)
                                : Finished(total(0.0F), task.finish, at, channel, i));
}

}  // namespace graphkit::gpu
