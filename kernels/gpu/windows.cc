// Convolution and pooling.
#include <numeric>

#include "graphkit/kernels/gpu/routines.h"

namespace graphkit::gpu {
namespace {

bool IsProduct(const Window& window) {
  return window.groups == 1 && !window.channels_first &&
         std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
           return axis.size == 1 && axis.stride == 1 && axis.input == axis.output;
         });
}

// A view of a contiguous filter, in the order in which Convolve() takes it.
Tensor Arranged(const Tensor& filter, const Window& window) {
  if (IsProduct(window)) return filter.Reshape({window.in_channels, window.out_channels});
  const int64_t spatial = std::ssize(window.axes);
  Dims order(spatial);
  std::iota(order.begin(), order.end(), 0);
  order.insert(window.channels_first ? order.begin() : order.end(), spatial);
  order.insert(order.begin(), spatial + 1);
  return filter.Reshape(window.filter_shape()).Permute(order);
}

// run(input, arranged filter, output)
absl::StatusOr<Routine> Convolve(DType dtype, const Window& window, const Target& target) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectFloats(dtype));
  if (IsProduct(window)) {
    const auto run = [target](const Tensor& x, const Tensor& filter, const Tensor& out,
                              Scratch& scratch) {
      const int64_t rows = x.size() / filter.dim(0);
      return EnqueueProduct(x.Reshape({rows, filter.dim(0)}), filter,
                            out.Reshape({rows, filter.dim(1)}), target.arithmetic, scratch);
    };
    return Routine{.run = run, .implementation = "cuBLAS"};
  }
  // SAME may pad one side more than the other. A copy costs far less than going without cuDNN.
  const bool pads = window.groups == 1 && !SlidingOf(dtype, window).IsSymmetric();
  const ConvolutionTask task = {.sliding = SlidingOf(dtype, pads ? window.Prepadded() : window),
                                .groups = window.groups};
  GRAPHKIT_ASSIGN_OR_RETURN(const Launch launch, Prepare(*target.device, task, target.arithmetic));
  const auto run = [=](const Tensor& x, const Tensor& filter, const Tensor& out,
                       Scratch& scratch) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor input, pads ? window.Pad(x, scratch) : x);
    return Enqueue(launch, {&out, &input, &filter}, scratch);
  };
  return Routine{.run = run, .implementation = launch.implementation};
}

}  // namespace

Sliding SlidingOf(DType dtype, const Window& window) {
  const auto three = [&](int64_t WindowAxis::* field, int64_t absent) {
    Sliding::Three values = {absent, absent, absent};
    std::ranges::copy_backward(window.Each(field), values.end());
    return values;
  };
  return {.dtype = dtype,
          .rank = static_cast<int>(window.axes.size()),
          .channels_first = window.channels_first,
          .batch = window.batch,
          .in_channels = window.in_channels,
          .out_channels = window.out_channels,
          .input = three(&WindowAxis::input, 1),
          .output = three(&WindowAxis::output, 1),
          .size = three(&WindowAxis::size, 1),
          .stride = three(&WindowAxis::stride, 1),
          .dilation = three(&WindowAxis::dilation, 1),
          .pad = three(&WindowAxis::pad_before, 0)};
}

absl::StatusOr<Routine> Convolution(DType dtype, const Window& window, const Target& target) {
  GRAPHKIT_ASSIGN_OR_RETURN(Routine routine, Convolve(dtype, window, target));
  routine.run = [window, convolve = routine.run](const Tensor& x, const Tensor& filter,
                                                 const Tensor& out, Scratch& scratch) {
    const absl::StatusOr<Tensor> arranged = scratch.Contiguous(Arranged(filter, window));
    return arranged.ok() ? convolve(x, *arranged, out, scratch) : arranged.status();
  };
  return routine;
}

absl::StatusOr<Routine> FusedConvolution(const Window& window, const Tensor& filter,
                                         const Epilogue& epilogue, WeightCache& cache,
                                         const Target& target) {
  const int64_t count = window.output_shape().num_elements();
  GRAPHKIT_ASSIGN_OR_RETURN(Routine routine, Convolve(DType::kFloat32, window, target));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor dense, filter.Contiguous());
  std::array<Tensor, 3> constants = {Arranged(dense, window), epilogue.scale, epilogue.bias};
  for (Tensor& constant : constants) {
    if (constant.is_null()) continue;
    GRAPHKIT_ASSIGN_OR_RETURN(constant, UploadOnce(constant, target.device, cache));
  }
  const EpilogueTask task = {
      .dtype = DType::kFloat32,
      .count = count,
      .channels = window.out_channels,
      .inner = window.channels_first ? count / window.batch / window.out_channels : 1,
      .activation = epilogue.activation,
      .alpha = epilogue.alpha};
  routine.run = [constants, task, adds = epilogue.adds_residual, convolve = routine.run](
                    const Tensor& x, const Tensor& other, const Tensor& out,
                    Scratch& scratch) -> absl::Status {
    const auto& [weights, scale, bias] = constants;
    const Tensor residual = adds ? other : Tensor();
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor sums, adds ? scratch.Take(x.dtype(), out.shape()) : out);
    GRAPHKIT_RETURN_IF_ERROR(convolve(x, weights, sums, scratch));
    if (adds || !scale.is_null() || !bias.is_null() || task.activation != ScalarFunction::kIdentity)
      Enqueue(task, {&out, &sums, &scale, &bias, &residual});
    return absl::OkStatus();
  };
  return routine;
}

absl::StatusOr<Routine> Pooling(Pool kind, DType dtype, const Window& window,
                                const Target& target) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectFloats(dtype));
  const PoolingTask task = {.sliding = SlidingOf(dtype, window),
                            .averages = kind == Pool::kAverage};
  GRAPHKIT_ASSIGN_OR_RETURN(const Launch launch, Prepare(*target.device, task, target.arithmetic));
  const auto run = [launch](const Tensor& x, const Tensor& /*unused*/, const Tensor& out,
                            Scratch& scratch) { return Enqueue(launch, {&out, &x}, scratch); };
  return Routine{.run = run, .implementation = launch.implementation};
}

}  // namespace graphkit::gpu
