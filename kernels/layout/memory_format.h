// As in PyTorch: a tensor whose shape is NCHW or NCDHW may keep its channels last in memory. Only
// its strides show that, so every function that takes a Tensor takes each format.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

enum class MemoryFormat : uint8_t {
  kContiguous,
  kChannelsLast,    // For rank 4.
  kChannelsLast3d,  // For rank 5.
};

std::string ToString(MemoryFormat format);

// With one channel or one position a tensor has two formats at once.
bool HasMemoryFormat(const Tensor& x, MemoryFormat format);
// Nothing for other strides. Of two formats, the one that the tensor was made in, as far as its
// strides tell.
std::optional<MemoryFormat> MemoryFormatOf(const Tensor& x);

// Views the caller's memory, as Tensor::Borrow does. `shape` has its channels first in any format.
absl::StatusOr<Tensor> BorrowInFormat(DType dtype, const Shape& shape, MemoryFormat format,
                                      void* data, std::shared_ptr<const void> owner = {});

// The same shape and values. Copies only if it has to.
absl::StatusOr<Tensor> ToMemoryFormat(const Tensor& x, MemoryFormat format);

// Views of a tensor of rank 3 or more with its channel axis moved.
Tensor WithChannelsLast(const Tensor& x);
Tensor WithChannelsFirst(const Tensor& x);

}  // namespace graphkit
