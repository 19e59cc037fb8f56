// Convolution and pooling with one Element() call for each output. On a GPU they serve depthwise
// convolutions, and whatever cuDNN does not take.
#pragma once

#include "graphkit/kernels/device/numbers.h"

namespace graphkit::gpu {

// How [items, channels, positions] lie in memory.
struct Planes {
  GRAPHKIT_EVERYWHERE int64_t Offset(int64_t item, int64_t channel, int64_t position) const {
    if (lanes == channels) return (item * positions + position) * channels + channel;
    const int64_t lane = lanes > 1 ? Peel(channel, lanes) : 0;
    return (item * channels + channel * lanes) * positions + position * lanes + lane;
  }

  int64_t channels, positions;
  int64_t lanes;  // How many channels lie side by side.
};

GRAPHKIT_EVERYWHERE Planes PlanesOf(const Sliding& s, int64_t channels,
                                    const Sliding::Three& sizes) {
  return {channels, sizes[0] * sizes[1] * sizes[2],
          s.dtype == DType::kInt8 ? 4
          : s.channels_first      ? 1
                                  : channels};
}

struct OutputPlace {
  int64_t item, channel, position;
};

GRAPHKIT_EVERYWHERE OutputPlace PlaceOf(const Sliding& s, int64_t offset) {
  const Planes planes = PlanesOf(s, s.out_channels, s.output);
  const int64_t lane = Peel(offset, planes.lanes);
  const int64_t position = Peel(offset, planes.positions);
  const int64_t vector = Peel(offset, planes.channels / planes.lanes);
  return {offset, vector * planes.lanes + lane, position};
}

// Calls visit(input position, filter position) for each tap that does not fall on padding.
template <typename Visit>
GRAPHKIT_EVERYWHERE void ForEachTap(const Sliding& s, int64_t position, Visit visit) {
  const int64_t left = Peel(position, s.output[2]) * s.stride[2] - s.pad[2];
  const int64_t top = Peel(position, s.output[1]) * s.stride[1] - s.pad[1];
  const int64_t front = position * s.stride[0] - s.pad[0];
  for (int64_t i = 0; i < s.size[0]; ++i) {
    const int64_t z = front + i * s.dilation[0];
    for (int64_t j = 0; j < s.size[1] && z >= 0 && z < s.input[0]; ++j) {
      const int64_t y = top + j * s.dilation[1];
      for (int64_t k = 0; k < s.size[2] && y >= 0 && y < s.input[1]; ++k) {
        if (const int64_t x = left + k * s.dilation[2]; x >= 0 && x < s.input[2])
          visit((z * s.input[1] + y) * s.input[2] + x, (i * s.size[1] + j) * s.size[2] + k);
      }
    }
  }
}

inline int64_t Count(const Sliding& s) {
  return s.batch * s.out_channels * s.output[0] * s.output[1] * s.output[2];
}

inline int64_t Count(const ConvolutionTask& task) { return Count(task.sliding); }
GRAPHKIT_EVERYWHERE void Element(const ConvolutionTask& task, const Operands& at, int64_t i) {
  const Sliding& s = task.sliding;
  const OutputPlace out = PlaceOf(s, i);
  const int64_t depth = s.in_channels / task.groups;
  const int64_t first = out.channel / (s.out_channels / task.groups) * depth;
  const Planes image = PlanesOf(s, s.in_channels, s.input);
  const Planes filter = PlanesOf(s, depth, s.size);
  const auto total = [&](auto sum) {
    using T = decltype(sum);
    ForEachTap(s, out.position, [&](int64_t position, int64_t tap) {
      for (int64_t c = 0; c < depth; ++c) {
        sum += Load<T>(s.dtype, at[1], image.Offset(out.item, first + c, position)) *
               Load<T>(s.dtype, at[2], filter.Offset(out.channel, c, tap));
      }
    });
    return static_cast<float>(sum);
  };
  Store(s.dtype, at[0], i,
        s.dtype == DType::kInt8
            ? Apply(ScalarFunction::kClip, rintf(total(int64_t{}) * task.scale), -128.0F, 127.0F)
            : total(float{}));
}

inline int64_t Count(const PoolingTask& task) { return Count(task.sliding); }
GRAPHKIT_EVERYWHERE void Element(const PoolingTask& task, const Operands& at, int64_t i) {
  const Sliding& s = task.sliding;
  const OutputPlace out = PlaceOf(s, i);
  const Planes image = PlanesOf(s, s.in_channels, s.input);
  float total = task.averages ? 0 : -INFINITY;
  float count = 0;
  ForEachTap(s, out.position, [&](int64_t position, int64_t /*tap*/) {
    const auto x = Load<float>(s.dtype, at[1], image.Offset(out.item, out.channel, position));
    total = task.averages ? total + x : Larger(total, x);
    ++count;
  });
  Store(s.dtype, at[0], i, task.averages ? total / count : total);
}

}  // namespace graphkit::gpu
