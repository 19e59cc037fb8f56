#pragma once

#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Temporary tensors for kernels. It keeps its memory, so a repeated sequence of requests allocates
// only the first time. Not thread-safe.
class Scratch {
 public:
  Scratch() = default;
  explicit Scratch(Device* device) : device_(device) {}

  // Valid until Reset(). Numbers start undefined.
  absl::StatusOr<Tensor> Take(DType dtype, Shape shape);
  // `tensor` if it is contiguous and aligned, else a temporary copy that is.
  absl::StatusOr<Tensor> Contiguous(const Tensor& tensor);

  void Reset() { taken_ = 0; }

 private:
  Device* device_ = nullptr;
  std::vector<Tensor> blocks_;
  size_t taken_ = 0;
};

}  // namespace graphkit
