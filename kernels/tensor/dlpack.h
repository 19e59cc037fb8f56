// Exchanging tensors with NumPy, PyTorch and others, without a copy.
#pragma once

#include "graphkit/kernels/tensor/tensor.h"

struct DLManagedTensor;

namespace graphkit {

// Whoever takes the result calls its deleter. It keeps the memory alive if `tensor` does. Fails for
// a dtype that DLPack lacks, and for a read-only tensor, since the taker may write.
absl::StatusOr<DLManagedTensor*> ToDLPack(const Tensor& tensor);

// Takes `managed` over, even if it fails. It must be in the memory of the CPU or of an NVIDIA GPU,
// and whatever writes it there must have ended, or be in CUDA's default stream.
absl::StatusOr<Tensor> FromDLPack(DLManagedTensor* managed);

}  // namespace graphkit
