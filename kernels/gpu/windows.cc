// Convolution and pooling.
#include <climits>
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

bool IsDepthwise(const Window& window) {
  return window.groups > 1 && window.groups == window.in_channels;
}

// One way to convolve.
struct Convolver {
  // The order in which it wants the axes of Window::filter_shape() in memory.
  Dims filter_order;
  // Whether it applies the activation too. It always adds the bias and the residual.
  bool activates = false;
  // The operands are those of a ConvolutionTask.
  std::function<absl::Status(const Tensor& out, const Tensor& x, const Tensor& filter,
                             const Tensor& bias, const Tensor& residual, Scratch&)>
      run;
  const char* implementation = "";
};

Dims AxesInOrder(const Window& window) {
  Dims order(window.axes.size() + 2);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

absl::StatusOr<Convolver> Launching(const Task& task, Dims filter_order, const Target& target) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Launch launch, Prepare(*target.device, task, target.arithmetic));
  const auto run = [launch](const Tensor& out, const Tensor& x, const Tensor& filter,
                            const Tensor& bias, const Tensor& residual, Scratch& scratch) {
    return Enqueue(launch, {&out, &x, &filter, &bias, &residual}, scratch);
  };
  return Convolver{
      .filter_order = std::move(filter_order), .run = run, .implementation = launch.implementation};
}

// The tensor cores that TF32 uses read both factors along the sum.
absl::StatusOr<Convolver> AsProduct(DType dtype, const Window& window, const Finish& finish,
                                    const Target& target) {
  const bool turns = target.arithmetic.allow_tf32;
  Dims order = AxesInOrder(window);
  if (turns) std::swap(order[order.size() - 2], order.back());
  const GemmTask task = {
      .dtype = dtype,
      .m = window.out_channels,
      .n = window.output_shape().num_elements() / window.out_channels,
      .k = window.in_channels,
      .batch = 1,
      .a = {.is_transposed = turns, .ld = turns ? window.in_channels : window.out_channels},
      .b = {.ld = window.in_channels},
      .c = {.ld = window.out_channels},
      .alignment = 16,
      .finish = finish};
  GRAPHKIT_ASSIGN_OR_RETURN(Convolver convolver, Launching(task, order, target));
  // In column-major terms, the filter is the left factor.
  convolver.run = [run = convolver.run](const Tensor& out, const Tensor& x, const Tensor& filter,
                                        auto&... rest) { return run(out, filter, x, rest...); };
  return convolver;
}

// SAME may pad one side more than the other. A copy costs far less than going without cuDNN.
absl::StatusOr<Convolver> ByDnn(DType dtype, const Window& window, bool is_transposed,
                                const Finish& finish, const Target& target) {
  GRAPHKIT_ASSIGN_OR_RETURN(Sliding sliding, SlidingOf(dtype, window));
  const bool pads = !sliding.IsEvenlyPadded();
  if (pads) {
    GRAPHKIT_ASSIGN_OR_RETURN(sliding, SlidingOf(dtype, window.Prepadded()));
  }
  Dims order = AxesInOrder(window);
  std::rotate(order.begin(), order.end() - 1, order.end());
  if (window.channels_first) std::rotate(order.begin() + 1, order.end() - 1, order.end());
  const ConvolutionTask task = {.sliding = sliding,
                                .groups = static_cast<int>(window.groups),
                                .is_transposed = is_transposed,
                                .finish = finish};
  GRAPHKIT_ASSIGN_OR_RETURN(Convolver convolver, Launching(task, order, target));
  if (!pads) return convolver;
  convolver.run = [window, is_transposed, run = convolver.run](
                      const Tensor& out, const Tensor& x, const Tensor& filter, const Tensor& bias,
                      const Tensor& residual, Scratch& scratch) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor padded,
                              is_transposed
                                  ? scratch.Take(x.dtype(), window.Prepadded().input_shape())
                                  : window.Pad(x, scratch));
    if (!is_transposed) return run(out, padded, filter, bias, residual, scratch);
    GRAPHKIT_RETURN_IF_ERROR(run(padded, x, filter, bias, residual, scratch));
    Copy(window.WithoutPadding(padded), out);
    return absl::OkStatus();
  };
  return convolver;
}

// The epilogue's scale is left to the caller. Its bias is not null if anything else is to be fused.
absl::StatusOr<Convolver> ConvolverFor(DType dtype, const Window& window, const Epilogue& epilogue,
                                       const Target& target) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectFloats(dtype));
  if (IsDepthwise(window)) {
    GRAPHKIT_ASSIGN_OR_RETURN(const Sliding sliding, SlidingOf(dtype, window));
    GRAPHKIT_ASSIGN_OR_RETURN(Convolver convolver,
                              Launching(DepthwiseTask{sliding, epilogue.activation, epilogue.alpha},
                                        AxesInOrder(window), target));
    convolver.activates = true;
    convolver.implementation = "depthwise";
    return convolver;
  }
  const Finish finish = {.adds_bias = !epilogue.bias.is_null(),
                         .adds_residual = epilogue.adds_residual,
                         .rectifies = epilogue.activation == ScalarFunction::kRelu};
  GRAPHKIT_ASSIGN_OR_RETURN(Convolver convolver, IsProduct(window)
                                                     ? AsProduct(dtype, window, finish, target)
                                                     : ByDnn(dtype, window, false, finish, target));
  convolver.activates = finish.rectifies || epilogue.activation == ScalarFunction::kIdentity;
  return convolver;
}

// For a filter that comes with each run.
absl::StatusOr<Routine> Arranging(const Window& window, absl::StatusOr<Convolver> convolver) {
  GRAPHKIT_RETURN_IF_ERROR(convolver.status());
  const auto run = [shape = window.filter_shape(), convolver = *convolver](
                       const Tensor& x, const Tensor& filter, const Tensor& out,
                       Scratch& scratch) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(
        const Tensor arranged,
        scratch.Contiguous(filter.Reshape(shape).Permute(convolver.filter_order)));
    return convolver.run(out, x, arranged, {}, {}, scratch);
  };
  return Routine{.run = run, .implementation = convolver->implementation, .flops = window.flops()};
}

// `filter` is contiguous, with the output channels last.
absl::StatusOr<Tensor> Scaled(const Tensor& filter, const Tensor& scale) {
  if (scale.is_null()) return filter;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor scaled, filter.Clone());
  const absl::Span<float> weights = scaled.mutable_data<float>();
  const absl::Span<const float> factors = scale.data<float>();
  for (size_t row = 0; row < weights.size(); row += factors.size()) {
    for (size_t i = 0; i < factors.size(); ++i) weights[row + i] *= factors[i];
  }
  return scaled;
}

}  // namespace

absl::StatusOr<Sliding> SlidingOf(DType dtype, const Window& window) {
  const auto three = [&](int64_t WindowAxis::* field, int absent) {
    Sliding::Three values = {absent, absent, absent};
    std::ranges::copy_backward(window.Each(field), values.end());
    return values;
  };
  int64_t positions = 1;
  int64_t largest = std::max(window.in_channels, window.out_channels);
  for (const Window padded = window.Prepadded(); const WindowAxis& axis : padded.axes) {
    positions = MultiplySizes(positions, std::max(axis.input, axis.extent()));
    largest = std::max({largest, positions, axis.stride, axis.dilation});
  }
  if (largest > INT_MAX / 2) return Unimplemented("the image is too large for the GPU kernel");
  return Sliding{.dtype = dtype,
                 .rank = static_cast<int>(window.axes.size()),
                 .channels_first = window.channels_first,
                 .batch = window.batch,
                 .in_channels = static_cast<int>(window.in_channels),
                 .out_channels = static_cast<int>(window.out_channels),
                 .input = three(&WindowAxis::input, 1),
                 .output = three(&WindowAxis::output, 1),
                 .size = three(&WindowAxis::size, 1),
                 .stride = three(&WindowAxis::stride, 1),
                 .dilation = three(&WindowAxis::dilation, 1),
                 .pad = three(&WindowAxis::pad_before, 0)};
}

absl::StatusOr<Routine> Convolution(DType dtype, const Window& window, const Target& target) {
  return Arranging(window, ConvolverFor(dtype, window, {}, target));
}

absl::StatusOr<Routine> TransposedConvolution(DType dtype, const Window& window,
                                              const Target& target) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectFloats(dtype));
  return Arranging(window, ByDnn(dtype, window, true, {}, target));
}

absl::StatusOr<Routine> FusedConvolution(const Window& window, const Tensor& filter,
                                         Epilogue epilogue, WeightCache& cache,
                                         const Target& target) {
  if (epilogue.bias.is_null() &&
      (epilogue.adds_residual || epilogue.activation == ScalarFunction::kRelu)) {
    GRAPHKIT_ASSIGN_OR_RETURN(epilogue.bias, Tensor::Zeros(DType::kFloat32, {window.out_channels}));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(const Convolver convolver,
                            ConvolverFor(DType::kFloat32, window, epilogue, target));
  Tensor bias;
  if (!epilogue.bias.is_null()) {
    GRAPHKIT_ASSIGN_OR_RETURN(bias, UploadOnce(epilogue.bias, target.device, cache));
  }
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor dense, filter.Contiguous());
  dense = dense.Reshape(window.filter_shape());
  const auto upload = [&]() -> absl::StatusOr<Tensor> {
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor scaled, Scaled(dense, epilogue.scale));
    return scaled.Permute(convolver.filter_order).ContiguousOn(target.device);
  };
  GRAPHKIT_ASSIGN_OR_RETURN(const WeightCache::Packed weights,
                            cache.Get(Cat("on the GPU as ", FormatDims(convolver.filter_order)),
                                      {&dense, &epilogue.scale}, upload));
  const int64_t count = window.output_shape().num_elements();
  const EpilogueTask activation = {.dtype = DType::kFloat32,
                                   .count = count,
                                   .channels = count,
                                   .inner = 1,
                                   .activation = epilogue.activation,
                                   .alpha = epilogue.alpha};
  const auto run = [convolver, weights, bias, activation, adds = epilogue.adds_residual](
                       const Tensor& x, const Tensor& residual, const Tensor& out,
                       Scratch& scratch) -> absl::Status {
    GRAPHKIT_RETURN_IF_ERROR(
        convolver.run(out, x, *weights, bias, adds ? residual : Tensor(), scratch));
    if (!convolver.activates) Enqueue(activation, {&out, &out});
    return absl::OkStatus();
  };
  return Routine{.run = run, .implementation = convolver.implementation};
}

absl::StatusOr<Routine> Pooling(Pool kind, DType dtype, const Window& window) {
  GRAPHKIT_RETURN_IF_ERROR(ExpectFloats(dtype));
  GRAPHKIT_ASSIGN_OR_RETURN(const Sliding sliding, SlidingOf(dtype, window));
  const auto run = [task = PoolingTask{sliding, kind == Pool::kAverage}](
                       const Tensor& x, const Tensor& /*unused*/, const Tensor& out, Scratch&) {
    return Enqueue(task, {&out, &x}), absl::OkStatus();
  };
  return Routine{.run = run};
}

}  // namespace graphkit::gpu
