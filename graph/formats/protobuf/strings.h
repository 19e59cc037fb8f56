#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// A vector of strings as a TensorProto packs it: each length as a varint, `gap` bytes that are
// skipped, and then each string.
absl::StatusOr<Tensor> DecodeStrings(absl::string_view content, int64_t count, size_t gap = 0);

}  // namespace graphkit
