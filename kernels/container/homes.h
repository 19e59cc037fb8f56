// Where a view or a container has its elements.
//
// This header is installed because others need it, and is not for new code.
#pragma once

#include <stdexcept>

#include "graphkit/kernels/device/device.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {
namespace lazy {

// std::bad_alloc, std::invalid_argument, or for a device's fault std::runtime_error.
void OrThrow(const absl::Status& status);
template <typename T>
T OrThrow(absl::StatusOr<T> result) {
  OrThrow(result.status());
  return *std::move(result);
}

// Copies a tensor of the same shape, or a scalar, from any device, and waits for that.
void Assign(const Tensor& from, const Tensor& to);

}  // namespace lazy

struct Cpu {
  static Device* device() { return nullptr; }
};

template <int kIndex>
struct GpuAt {
  // Throws if there is no such GPU.
  static Device* device() {
    static Device* const found = lazy::OrThrow(FindDevice(Cat("gpu:", kIndex)));
    return found;
  }
};

using Gpu = GpuAt<0>;

}  // namespace graphkit
