#include "graphkit/kernels/common/window.h"

#include <array>

namespace graphkit {

double Window::flops() const {
  const Shape filter = filter_shape();
  return 2.0 * static_cast<double>(output_shape().num_elements()) *
         static_cast<double>(filter.num_elements(0, filter.rank() - 1));
}

Dims Window::Each(int64_t WindowAxis::* field) const {
  Dims values;
  for (const WindowAxis& axis : axes) values.push_back(axis.*field);
  return values;
}

Shape Window::ImageShape(int64_t channels, int64_t WindowAxis::* size) const {
  Dims dims = Each(size);
  dims.insert(channels_first ? dims.begin() : dims.end(), channels);
  dims.insert(dims.begin(), batch);
  return dims;
}

Shape Window::filter_shape() const {
  Dims dims = Each(&WindowAxis::size);
  dims.insert(dims.end(), {in_channels / groups, out_channels});
  return dims;
}

Window Window::Prepadded() const {
  Window padded = *this;
  for (WindowAxis& axis : padded.axes)
    axis.input += std::exchange(axis.pad_before, 0) + std::exchange(axis.pad_after, 0);
  return padded;
}

absl::StatusOr<Tensor> Window::Pad(const Tensor& input, Scratch& scratch) const {
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor padded, scratch.Take(input.dtype(), Prepadded().input_shape()));
  Tensor middle = padded;
  for (int i = channels_first ? 2 : 1; const WindowAxis& axis : axes) {
    FillWithZeros(middle.Slice(i, 0, axis.pad_before));
    FillWithZeros(middle.Slice(i, axis.pad_before + axis.input, axis.pad_after));
    middle = middle.Slice(i++, axis.pad_before, axis.input);
  }
  Copy(input.Reshape(middle.shape()), middle);
  return padded;
}

Tensor Window::WithoutPadding(Tensor padded) const {
  for (int i = channels_first ? 2 : 1; const WindowAxis& axis : axes)
    padded = padded.Slice(i++, axis.pad_before, axis.input);
  return padded;
}

Tensor Window::ByPosition(const Tensor& image) const {
  const Shape& shape = image.shape();
  if (!channels_first)
    return image.Reshape({batch, shape.num_elements(1, shape.rank() - 1), shape[-1]});
  return image.Reshape({batch, shape[1], shape.num_elements(2, shape.rank())}).Permute({0, 2, 1});
}

void Window::ForEachTap(int64_t output_position,
                        absl::FunctionRef<void(int64_t, int64_t)> visit) const {
  // Always three axes, the missing ones of size 1. Each has a range of taps that are inside.
  std::array<WindowAxis, 3> all;
  std::copy_backward(axes.begin(), axes.end(), all.end());
  std::array<int64_t, 3> origin{};
  std::array<int64_t, 3> begin{};
  std::array<int64_t, 3> end{};
  for (int i = 2; i >= 0; --i) {
    const WindowAxis& axis = all[i];
    origin[i] = output_position % axis.output * axis.stride - axis.pad_before;
    output_position /= axis.output;
    begin[i] = std::max<int64_t>(0, (axis.dilation - 1 - origin[i]) / axis.dilation);
    end[i] = std::min(axis.size, (axis.input - origin[i] + axis.dilation - 1) / axis.dilation);
  }
  const auto input = [&](int i, int64_t tap) { return origin[i] + tap * all[i].dilation; };
  for (int64_t d = begin[0]; d < end[0]; ++d) {
    for (int64_t h = begin[1]; h < end[1]; ++h) {
      for (int64_t w = begin[2]; w < end[2]; ++w) {
        visit((input(0, d) * all[1].input + input(1, h)) * all[2].input + input(2, w),
              (d * all[1].size + h) * all[2].size + w);
      }
    }
  }
}

}  // namespace graphkit
