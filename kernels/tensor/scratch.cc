#include "graphkit/kernels/tensor/scratch.h"

namespace graphkit {

absl::StatusOr<Tensor> Scratch::Take(DType dtype, Shape shape) {
  if (dtype == DType::kString) return Tensor::Allocate(dtype, std::move(shape));
  GRAPHKIT_RETURN_IF_ERROR(shape.Validate());
  const int64_t bytes = shape.num_elements() * SizeOf(dtype);
  if (taken_ == blocks_.size()) blocks_.emplace_back();
  Tensor& block = blocks_[taken_++];
  if (block.is_null() || block.size() < bytes) {
    GRAPHKIT_ASSIGN_OR_RETURN(block, Tensor::Allocate(DType::kUInt8, {bytes}, device_));
  }
  return Tensor::Borrow(dtype, std::move(shape), block.mutable_bytes(), {}, device_);
}

absl::StatusOr<Tensor> Scratch::Contiguous(const Tensor& tensor) {
  if (tensor.IsContiguous() && tensor.IsAligned()) return tensor;
  GRAPHKIT_ASSIGN_OR_RETURN(Tensor copy, Take(tensor.dtype(), tensor.shape()));
  Copy(tensor, copy);
  return copy;
}

}  // namespace graphkit
