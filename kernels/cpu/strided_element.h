#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit::cpu {

// The element of a rank-3 tensor with any strides.
template <typename T>
T& At(const Tensor& tensor, int64_t i, int64_t j, int64_t k) {
  const Dims& strides = tensor.strides();
  T* first = reinterpret_cast<T*>(const_cast<std::byte*>(tensor.bytes()));
  return first[i * strides[0] + j * strides[1] + k * strides[2]];
}

}  // namespace graphkit::cpu
