#include "graphkit/kernels/cpu/window_rows.h"

namespace graphkit::cpu {
namespace {

// The sums of one multiple of each axis's step, in row-major order.
std::vector<int64_t> Lattice(const Dims& counts, const Dims& steps) {
  std::vector<int64_t> points = {0};
  for (size_t axis = 0; axis < counts.size(); ++axis) {
    for (const int64_t point : std::exchange(points, {})) {
      for (int64_t i = 0; i < counts[axis]; ++i) points.push_back(point + i * steps[axis]);
    }
  }
  return points;
}

}  // namespace

WindowRows::WindowRows(const Window& window) {
  const Dims strides = Tensor::Abstract({DType::kFloat32, window.input_shape()}).strides();
  Dims outputs = {window.batch};
  Dims moves = {strides[0]};
  Dims taps = window.Each(&WindowAxis::size);
  Dims gaps;
  for (int i = 1; const WindowAxis& axis : window.axes) {
    outputs.push_back(axis.output);
    moves.push_back(axis.stride * strides[i]);
    gaps.push_back(axis.dilation * strides[i++]);
  }
  if (window.Each(&WindowAxis::input) != window.Each(&WindowAxis::output))
    starts = Lattice(outputs, moves);
  // Taps that are side by side make one run.
  const int64_t joined = window.axes.back().dilation == 1 ? std::exchange(taps.back(), 1) : 1;
  runs = RunsAt(Lattice(taps, gaps), joined * window.in_channels);
}

bool CanWriteOutPadding(const Window& window) {
  const Shape padded = window.Prepadded().input_shape();
  return padded.Validate().ok() &&
         padded.num_elements() <= 30 * window.input_shape().num_elements();
}

}  // namespace graphkit::cpu
