// Tasks in cuDNN's terms. Making these needs no GPU, so they are tested without one.
#pragma once

#include <cudnn.h>

#include <memory>

#include "graphkit/kernels/device/arithmetic.h"
#include "graphkit/kernels/device/tasks.h"

namespace graphkit::cuda {

void Check(cudnnStatus_t status, const char* what);

// cuDNN pads both sides alike, counts in ints, and has no window that lies wholly in the padding.
bool SuitsDnn(const gpu::Sliding& sliding);

// Both throw unless cuDNN agrees about the size of the output.
struct ConvolutionDescriptors {
  ConvolutionDescriptors(const gpu::ConvolutionTask& task, const Arithmetic& arithmetic);

  std::shared_ptr<cudnnTensorStruct> x, y;
  std::shared_ptr<cudnnFilterStruct> filter;
  std::shared_ptr<cudnnConvolutionStruct> convolution;
};

struct PoolingDescriptors {
  explicit PoolingDescriptors(const gpu::PoolingTask& task);

  std::shared_ptr<cudnnTensorStruct> x, y;
  std::shared_ptr<cudnnPoolingStruct> pooling;
};

}  // namespace graphkit::cuda
