#include "graphkit/kernels/cpu/channels_last.h"
#include "graphkit/kernels/cpu/gemm.h"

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

// Where the windows lie in an input that needs no padding.
struct Geometry {
  explicit Geometry(const Window& window) {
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

  std::vector<int64_t> starts;  // Empty if the windows are single positions, one after the other.
  std::vector<Run> runs;
};

}  // namespace

absl::StatusOr<Routine> DirectConvolution(const Window& window, const Tensor& filter,
                                          const Epilogue& epilogue, WeightCache& cache) {
  const Window padded = window.Prepadded();
  if (window.groups != 1 || !padded.input_shape().Validate().ok() ||
      padded.input_shape().num_elements() > 30 * window.input_shape().num_elements())
    return Unimplemented("it has groups, or is mostly padding");
  const int64_t columns = window.out_channels;
  const Tensor matrix =
      filter.rank() == 2 ? filter : filter.Reshape({filter.size() / columns, columns});
  const bool is_turned = !matrix.IsContiguous();
  const Tensor stored = is_turned ? matrix.Permute({1, 0}) : matrix;
  GRAPHKIT_ASSIGN_OR_RETURN(
      const WeightCache::Packed packed,
      cache.Get(Cat("panels ", GemmLanes(), is_turned ? " turned" : ""), {&stored, &epilogue.scale},
                [&]() -> absl::StatusOr<Tensor> {
                  GRAPHKIT_ASSIGN_OR_RETURN(
                      Tensor out,
                      Tensor::Allocate(DType::kFloat32, {PackedSize(matrix.dim(0), columns)}));
                  Pack(matrix, FloatsOf(epilogue.scale), out.mutable_data<float>().data());
                  return out;
                }));
  const auto geometry = std::make_shared<Geometry>(padded);
  const Gemm fixed = {.rows = window.output_shape().num_elements() / columns,
                      .columns = columns,
                      .a_pitch = window.in_channels,
                      .row_starts = geometry->starts.empty() ? nullptr : geometry->starts.data(),
                      .runs = geometry->runs,
                      .b = FloatsOf(*packed),
                      .c_pitch = columns,
                      .bias = FloatsOf(epilogue.bias),
                      .activator = Activator(epilogue.activation, epilogue.alpha)};
  const bool pads = padded.input_shape() != window.input_shape();
  const auto run = [fixed, geometry, packed, epilogue, window, pads](
                       const Tensor& input, const Tensor& residual, const Tensor& output,
                       Scratch& scratch) -> absl::Status {
    Gemm gemm = fixed;
    gemm.a = FloatsOf(input);
    if (pads) {
      GRAPHKIT_ASSIGN_OR_RETURN(const Tensor image, window.Pad(input, scratch));
      gemm.a = FloatsOf(image);
    }
    gemm.c = reinterpret_cast<float*>(output.mutable_bytes());
    if (epilogue.adds_residual) gemm.residual = FloatsOf(residual);
    Multiply(gemm);
    return absl::OkStatus();
  };
  return Routine{.run = run, .implementation = "gemm"};
}

}  // namespace graphkit::cpu
