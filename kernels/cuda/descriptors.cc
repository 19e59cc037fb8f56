#include "graphkit/kernels/cuda/descriptors.h"

#include <algorithm>
#include <climits>
#include <numeric>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace graphkit::cuda {
namespace {

using gpu::ConvolutionTask;
using gpu::Sliding;
using Ints = std::vector<int64_t>;

constexpr int kOutput = 0, kInput = 1, kFilter = 2, kBias = 3, kResidual = 4;
constexpr int kFirstVirtual = 5;

std::vector<void*> RawOf(const std::vector<Descriptor>& descriptors) {
  std::vector<void*> raw(descriptors.size());
  std::ranges::transform(descriptors, raw.begin(), &Descriptor::get);
  return raw;
}

cudnnDataType_t TypeOf(DType dtype) {
  return dtype == DType::kInt8       ? CUDNN_DATA_INT8
         : dtype == DType::kFloat16  ? CUDNN_DATA_HALF
         : dtype == DType::kBFloat16 ? CUDNN_DATA_BFLOAT16
                                     : CUDNN_DATA_FLOAT;
}

Ints Spatial(const Sliding& s, const Sliding::Three& values) {
  return {values.end() - s.rank, values.end()};
}

// Channels come second whatever the layout, which only the strides show.
Ints SizesOf(const ConvolutionTask& task, int operand) {
  const Sliding& s = task.sliding;
  const auto image = [&](int64_t items, int64_t channels, const Sliding::Three& spatial) {
    Ints sizes = Spatial(s, spatial);
    sizes.insert(sizes.begin(), {items, s.dtype == DType::kInt8 ? channels / 4 : channels});
    return sizes;
  };
  if (operand == kFilter) return image(s.out_channels, s.in_channels / task.groups, s.size);
  if (operand == kBias) return image(1, s.out_channels, {1, 1, 1});
  return (operand == kInput) != task.is_transposed ? image(s.batch, s.in_channels, s.input)
                                                   : image(s.batch, s.out_channels, s.output);
}

Ints StridesOf(const Ints& sizes, bool channels_first) {
  std::vector<size_t> axes(sizes.size());  // The innermost first.
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (!channels_first) std::rotate(axes.begin(), axes.end() - 2, axes.end() - 1);
  Ints strides(sizes.size());
  for (int64_t stride = 1; const size_t axis : axes)
    strides[axis] = std::exchange(stride, stride * sizes[axis]);
  return strides;
}

Descriptor Convolution(const ConvolutionTask& task, const Descriptor& result) {
  const Sliding& s = task.sliding;
  Descriptor window(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  window
      .Set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE,
           s.dtype == DType::kInt8 ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT)
      .Set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .Set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, int64_t{s.rank})
      .Set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_TYPE_INT64, Spatial(s, s.pad))
      .Set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, CUDNN_TYPE_INT64, Spatial(s, s.pad))
      .Set(CUDNN_ATTR_CONVOLUTION_DILATIONS, CUDNN_TYPE_INT64, Spatial(s, s.dilation))
      .Set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, CUDNN_TYPE_INT64, Spatial(s, s.stride))
      .Finalize();
  if (task.is_transposed) {
    return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR)
        .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, {OperandOf(task, kInput)})
        .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, {OperandOf(task, kFilter)})
        .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, {result})
        .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, {window})
        .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_TYPE_FLOAT, task.scale)
        .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA, CUDNN_TYPE_FLOAT, 0.0F)
        .Finalize();
  }
  return Descriptor(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, {OperandOf(task, kInput)})
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, {OperandOf(task, kFilter)})
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, {result})
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, {window})
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, task.scale)
      .Set(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, 0.0F)
      .Finalize();
}

// x plus the operand `addend`, or without one the Relu of x.
Descriptor Pointwise(const ConvolutionTask& task, const Descriptor& x, std::optional<int> addend,
                     const Descriptor& result) {
  Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
  function
      .Set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE,
           addend ? CUDNN_POINTWISE_ADD : CUDNN_POINTWISE_RELU_FWD)
      .Set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT);
  if (!addend)
    function.Set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION,
                 CUDNN_PROPAGATE_NAN);
  function.Finalize();
  Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, {function})
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, {x})
      .Set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, {result});
  if (addend) operation.Set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, {OperandOf(task, *addend)});
  return operation.Finalize();
}

}  // namespace

void Check(cudnnStatus_t status, const char* what) {
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED) throw std::bad_alloc();
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string message = std::string(what) + ": " + cudnnGetErrorString(status);
  if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED &&
      status != CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE)
    throw Unsupported(message);
  throw std::runtime_error(message);
}

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t made = nullptr;
  Check(cudnnBackendCreateDescriptor(type, &made), "cudnnBackendCreateDescriptor");
  raw_.reset(made, cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::Set(cudnnBackendAttributeName_t name,
                            const std::vector<Descriptor>& others) {
  for (const Descriptor& other : others) kept_.push_back(std::make_shared<Descriptor>(other));
  return Set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, RawOf(others));
}

Descriptor& Descriptor::Finalize() {
  Check(cudnnBackendFinalize(get()), "cudnnBackendFinalize");
  return *this;
}

// cuDNN fills in descriptors that the caller has made.
std::vector<Descriptor> Descriptor::Get(cudnnBackendAttributeName_t name,
                                        cudnnBackendDescriptorType_t type, int64_t most) const {
  std::vector<Descriptor> found;
  while (std::ssize(found) < most)
    found.emplace_back(type).kept_ = {std::make_shared<Descriptor>(*this)};
  int64_t count = 0;
  Check(cudnnBackendGetAttribute(get(), name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, &count,
                                 static_cast<void*>(RawOf(found).data())),
        "cudnnBackendGetAttribute");
  found.erase(found.begin() + std::min(count, most), found.end());
  return found;
}

bool SuitsDnn(const Sliding& s) {
  for (int i = 0; i < 3; ++i) {
    if (std::max({s.stride[i], s.dilation[i], s.pad[i]}) > SHRT_MAX) return false;
  }
  const int64_t weights =
      int64_t{s.in_channels} * s.out_channels * s.size[0] * s.size[1] * s.size[2];
  return s.rank >= 2 && s.IsEvenlyPadded() &&
         std::max({s.InputCount(), s.OutputCount(), weights}) <= INT_MAX;
}

Descriptor OperandOf(const ConvolutionTask& task, int operand) {
  const Sliding& s = task.sliding;
  const Ints sizes = SizesOf(task, operand);
  Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  tensor.Set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, TypeOf(s.dtype))
      .Set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, sizes)
      .Set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, StridesOf(sizes, s.channels_first))
      .Set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, IdOf(operand))
      .Set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, int64_t{16})
      .Set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, operand >= kFirstVirtual);
  if (s.dtype == DType::kInt8) {
    tensor.Set(CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64, int64_t{4})
        .Set(CUDNN_ATTR_TENSOR_VECTORIZED_DIMENSION, CUDNN_TYPE_INT64, int64_t{1});
  }
  return tensor.Finalize();
}

// The precompiled engines know this order alone: the residual, the bias, and then Relu.
std::vector<Descriptor> OperationsOf(const ConvolutionTask& task) {
  std::vector<std::optional<int>> steps;
  if (task.finish.adds_residual) steps.emplace_back(kResidual);
  if (task.finish.adds_bias) steps.emplace_back(kBias);
  if (task.finish.rectifies) steps.emplace_back();
  const auto after = [&](size_t done) {
    return OperandOf(task, done == steps.size() ? kOutput : kFirstVirtual + static_cast<int>(done));
  };
  std::vector<Descriptor> operations = {Convolution(task, after(0))};
  for (size_t i = 0; i < steps.size(); ++i)
    operations.push_back(Pointwise(task, after(i), steps[i], after(i + 1)));
  return operations;
}

bool IsPreciseEnough(const std::vector<cudnnBackendNumericalNote_t>& notes, DType dtype,
                     const Arithmetic& arithmetic) {
  return std::ranges::none_of(notes, [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:  // For float32, this is TF32.
        return dtype == DType::kFloat32 && !arithmetic.allow_tf32;
      case CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC:
        return arithmetic.deterministic;
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      case CUDNN_NUMERICAL_NOTE_FFT:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_6x6:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
        return true;
      default:
        return false;
    }
  });
}

}  // namespace graphkit::cuda
