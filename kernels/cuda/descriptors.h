// Convolutions in the terms of cuDNN's graph API. Describing them needs no GPU, so it is tested
// without one.
#pragma once

#include <cudnn_graph.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <vector>

#include "graphkit/kernels/device/arithmetic.h"
#include "graphkit/kernels/device/tasks.h"

namespace graphkit::cuda {

// What Check() throws when cuDNN has nothing against a request, but cannot do it.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void Check(cudnnStatus_t status, const char* what);

// Any of the graph API's objects. Copies share it, and it keeps alive those that it refers to.
class Descriptor {
 public:
  explicit Descriptor(cudnnBackendDescriptorType_t type);

  void* get() const { return raw_.get(); }

  template <typename T>
  Descriptor& Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                  const std::vector<T>& values) {
    Check(cudnnBackendSetAttribute(get(), name, type, std::ssize(values),
                                   static_cast<const void*>(values.data())),
          "cudnnBackendSetAttribute");
    return *this;
  }
  template <typename T>
  Descriptor& Set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, T value) {
    Check(cudnnBackendSetAttribute(get(), name, type, 1, static_cast<const void*>(&value)),
          "cudnnBackendSetAttribute");
    return *this;
  }
  Descriptor& Set(cudnnBackendAttributeName_t name, const std::vector<Descriptor>& others);
  // cuDNN checks the attributes only now.
  Descriptor& Finalize();

  // At most `most` values.
  template <typename T>
  std::vector<T> Get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type,
                     int64_t most = 1) const {
    std::vector<T> values(most);
    int64_t count = 0;
    Check(cudnnBackendGetAttribute(get(), name, type, most, &count, values.data()),
          "cudnnBackendGetAttribute");
    values.resize(std::min(count, most));
    return values;
  }
  std::vector<Descriptor> Get(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t type,
                              int64_t most = 1) const;

 private:
  std::shared_ptr<void> raw_;
  std::vector<std::shared_ptr<const Descriptor>> kept_;
};

// cuDNN pads both sides alike, and counts in ints.
bool SuitsDnn(const gpu::Sliding& sliding);

// The tensor whose ID is that of the task's operand with this number.
Descriptor OperandOf(const gpu::ConvolutionTask& task, int operand);
inline int64_t IdOf(int operand) { return operand + 1; }

// The convolution and the steps that finish it. Throws unless cuDNN agrees about the sizes.
std::vector<Descriptor> OperationsOf(const gpu::ConvolutionTask& task);

// Whether an engine with these notes may be used. One that goes through an FFT or a large Winograd
// tile rounds too coarsely to agree with the CPU.
bool IsPreciseEnough(const std::vector<cudnnBackendNumericalNote_t>& notes, DType dtype,
                     const Arithmetic& arithmetic);

}  // namespace graphkit::cuda
