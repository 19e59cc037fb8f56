#include "graphkit/kernels/gpu/int8_convolution.h"

#include "graphkit/kernels/gpu/routines.h"

namespace graphkit {
namespace {

constexpr int64_t kLanes = 4;

absl::StatusOr<Window> WindowOf(const Tensor& image, const Tensor& filter,
                                const Int8ConvolutionOptions& options) {
  for (const Tensor* x : {&image, &filter}) {
    GRAPHKIT_REQUIRE(x->dtype() == DType::kInt8 && x->rank() == 5 && x->dim(4) == kLanes &&
                         x->has_data() && x->size() > 0,
                     x->spec(), " is not int8[?,?,?,?,4], or is empty");
  }
  GRAPHKIT_REQUIRE(image.dim(1) == filter.dim(1) && filter.dim(0) % kLanes == 0, "the filter ",
                   filter.shape(), " must have the channels of ", image.shape(),
                   ", and a multiple of 4 outputs");
  Window window = {.batch = image.dim(0),
                   .in_channels = image.dim(1) * kLanes,
                   .out_channels = filter.dim(0),
                   .channels_first = true};
  for (const int i : {0, 1}) {
    WindowAxis axis = {.input = image.dim(2 + i),
                       .size = filter.dim(2 + i),
                       .stride = options.strides[i],
                       .pad_before = options.padding[i]};
    GRAPHKIT_REQUIRE(axis.stride > 0 && axis.pad_before >= 0 && axis.pad_before < axis.size &&
                         axis.size <= axis.input + 2 * axis.pad_before,
                     "the filter ", filter.shape(), " with strides ", FormatDims(options.strides),
                     " and padding ", FormatDims(options.padding), " does not fit ", image.shape());
    axis.output = (axis.input + 2 * axis.pad_before - axis.size) / axis.stride + 1;
    window.axes.push_back(axis);
  }
  return window;
}

}  // namespace

absl::StatusOr<Tensor> ConvolveInt8(const Tensor& image, const Tensor& filter,
                                    const Int8ConvolutionOptions& options) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Window window, WindowOf(image, filter, options));
  Device* device = image.device();
  GRAPHKIT_REQUIRE(device != nullptr && device == filter.device(),
                   "the image and the filter must be on one GPU, not on ", DeviceName(device),
                   " and ", DeviceName(filter.device()));
  GRAPHKIT_ASSIGN_OR_RETURN(const gpu::Sliding sliding, gpu::SlidingOf(DType::kInt8, window));
  const gpu::ConvolutionTask task = {.sliding = sliding, .groups = 1, .scale = options.scale};
  GRAPHKIT_ASSIGN_OR_RETURN(const gpu::Launch launch, gpu::Prepare(*device, task));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor x, image.Contiguous());
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor weights, filter.Contiguous());
  const Shape shape = {window.batch, window.out_channels / kLanes, window.axes[0].output,
                       window.axes[1].output, kLanes};
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor out, Tensor::Allocate(DType::kInt8, shape, device));
  Scratch scratch(device);
  GRAPHKIT_RETURN_IF_ERROR(gpu::Enqueue(launch, {&out, &x, &weights}, scratch));
  GRAPHKIT_RETURN_IF_ERROR(Await(out));
  return out;
}

}  // namespace graphkit
