#include "graphkit/kernels/cuda/descriptors.h"

#include <algorithm>
#include <climits>
#include <stdexcept>
#include <string>
#include <vector>

namespace graphkit::cuda {
namespace {

using gpu::Sliding;

template <typename T>
std::shared_ptr<T> Make(cudnnStatus_t (*create)(T**), cudnnStatus_t (*destroy)(T*)) {
  T* descriptor = nullptr;
  Check(create(&descriptor), "making a cuDNN descriptor");
  return {descriptor, destroy};
}

cudnnDataType_t TypeOf(const Sliding& s) {
  return s.dtype == DType::kInt8      ? CUDNN_DATA_INT8x4
         : s.dtype == DType::kFloat16 ? CUDNN_DATA_HALF
                                      : CUDNN_DATA_FLOAT;
}

cudnnTensorFormat_t FormatOf(const Sliding& s) {
  return s.dtype == DType::kInt8 ? CUDNN_TENSOR_NCHW_VECT_C
         : s.channels_first      ? CUDNN_TENSOR_NCHW
                                 : CUDNN_TENSOR_NHWC;
}

std::vector<int> Spatial(const Sliding& s, const Sliding::Three& values) {
  return {values.end() - s.rank, values.end()};
}

// In this order whatever the format, and counting single channels even where they are vectors.
std::vector<int> Sizes(const Sliding& s, int64_t items, int64_t channels,
                       const Sliding::Three& spatial) {
  std::vector<int> sizes = Spatial(s, spatial);
  sizes.insert(sizes.begin(), {static_cast<int>(items), static_cast<int>(channels)});
  return sizes;
}
std::vector<int> OutputSizes(const Sliding& s) {
  return Sizes(s, s.batch, s.out_channels, s.output);
}

std::shared_ptr<cudnnTensorStruct> Image(const Sliding& s, const std::vector<int>& sizes) {
  auto image = Make(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  Check(cudnnSetTensorNdDescriptorEx(image.get(), FormatOf(s), TypeOf(s), s.rank + 2, sizes.data()),
        "cudnnSetTensorNdDescriptorEx");
  return image;
}

void ExpectOutput(const Sliding& s, const std::vector<int>& sizes) {
  if (sizes != OutputSizes(s)) throw std::logic_error("cuDNN gives the output another size");
}

}  // namespace

void Check(cudnnStatus_t status, const char* what) {
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) throw std::bad_alloc();
  if (status != CUDNN_STATUS_SUCCESS)
    throw std::runtime_error(std::string(what) + ": " + cudnnGetErrorString(status));
}

bool SuitsDnn(const Sliding& s) {
  const auto fits = [](int64_t planes, const Sliding::Three& sizes) {
    return planes * sizes[0] * sizes[1] * sizes[2] <= INT_MAX;
  };
  for (int i = 0; i < 3; ++i) {
    if (s.pad[i] > (s.size[i] - 1) * s.dilation[i] ||
        std::max({s.stride[i], s.dilation[i], s.pad[i]}) > SHRT_MAX)
      return false;
  }
  return s.rank >= 2 && s.IsSymmetric() && fits(s.batch * s.in_channels, s.input) &&
         fits(s.batch * s.out_channels, s.output) && fits(s.in_channels * s.out_channels, s.size);
}

ConvolutionDescriptors::ConvolutionDescriptors(const gpu::ConvolutionTask& task,
                                               const Arithmetic& arithmetic)
    : filter(Make(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor)),
      convolution(Make(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor)) {
  const Sliding& s = task.sliding;
  x = Image(s, Sizes(s, s.batch, s.in_channels, s.input));
  y = Image(s, OutputSizes(s));
  Check(cudnnSetFilterNdDescriptor(
            filter.get(), TypeOf(s), FormatOf(s), s.rank + 2,
            Sizes(s, s.out_channels, s.in_channels / task.groups, s.size).data()),
        "cudnnSetFilterNdDescriptor");
  Check(cudnnSetConvolutionNdDescriptor(
            convolution.get(), s.rank, Spatial(s, s.pad).data(), Spatial(s, s.stride).data(),
            Spatial(s, s.dilation).data(), CUDNN_CROSS_CORRELATION,
            s.dtype == DType::kInt8 ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT),
        "cudnnSetConvolutionNdDescriptor");
  Check(cudnnSetConvolutionGroupCount(convolution.get(), static_cast<int>(task.groups)),
        "cudnnSetConvolutionGroupCount");
  // The default lets float32 be rounded to TF32.
  const cudnnMathType_t math = s.dtype == DType::kFloat16 ? CUDNN_TENSOR_OP_MATH
                               : s.dtype == DType::kFloat32 && !arithmetic.allow_tf32
                                   ? CUDNN_FMA_MATH
                                   : CUDNN_DEFAULT_MATH;
  Check(cudnnSetConvolutionMathType(convolution.get(), math), "cudnnSetConvolutionMathType");
  std::vector<int> sizes(s.rank + 2);
  Check(cudnnGetConvolutionNdForwardOutputDim(convolution.get(), x.get(), filter.get(), s.rank + 2,
                                              sizes.data()),
        "cudnnGetConvolutionNdForwardOutputDim");
  ExpectOutput(s, sizes);
}

PoolingDescriptors::PoolingDescriptors(const gpu::PoolingTask& task)
    : pooling(Make(cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor)) {
  const Sliding& s = task.sliding;
  x = Image(s, Sizes(s, s.batch, s.in_channels, s.input));
  y = Image(s, OutputSizes(s));
  Check(cudnnSetPoolingNdDescriptor(
            pooling.get(),
            task.averages ? CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING : CUDNN_POOLING_MAX,
            CUDNN_PROPAGATE_NAN, s.rank, Spatial(s, s.size).data(), Spatial(s, s.pad).data(),
            Spatial(s, s.stride).data()),
        "cudnnSetPoolingNdDescriptor");
  std::vector<int> sizes(s.rank + 2);
  Check(cudnnGetPoolingNdForwardOutputDim(pooling.get(), x.get(), s.rank + 2, sizes.data()),
        "cudnnGetPoolingNdForwardOutputDim");
  ExpectOutput(s, sizes);
}

}  // namespace graphkit::cuda
