// The geometry of convolution and pooling.
#pragma once

#include "absl/functional/function_ref.h"
#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit {

// How a window slides along one spatial axis.
struct WindowAxis {
  // The span of input that the window covers.
  int64_t extent() const { return (size - 1) * dilation + 1; }

  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;
};

struct Window {
  Shape input_shape() const { return ImageShape(in_channels, &WindowAxis::input); }
  Shape output_shape() const { return ImageShape(out_channels, &WindowAxis::output); }
  // The spatial sizes, then input channels per group, then output channels.
  Shape filter_shape() const;
  // Those of a convolution.
  double flops() const;
  // One value per axis.
  Dims Each(int64_t WindowAxis::* field) const;

  // The same window over an input that has its padding written out, and such an input, on any
  // device.
  Window Prepadded() const;
  absl::StatusOr<Tensor> Pad(const Tensor& input, Scratch& scratch) const;
  // A view of the middle of such an input.
  Tensor WithoutPadding(Tensor padded) const;

  // A view of an input or an output as [batch, position, channel].
  Tensor ByPosition(const Tensor& image) const;
  // Calls visit(input position, filter position) for each tap of the window at an output position
  // that does not fall on padding. Positions count through the spatial axes in row-major order.
  void ForEachTap(int64_t output_position, absl::FunctionRef<void(int64_t, int64_t)> visit) const;

  int64_t batch = 1;
  int64_t in_channels = 1;
  int64_t out_channels = 1;
  int64_t groups = 1;
  bool channels_first = false;
  absl::InlinedVector<WindowAxis, 3> axes;

 private:
  Shape ImageShape(int64_t channels, int64_t WindowAxis::* size) const;
};

}  // namespace graphkit
