#pragma once

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Converts numbers and bools, broadcasting `from` to the shape of `to`. Both must be aligned, and
// on the CPU.
//
// Integers wrap. Floats become integers by truncation; one that is out of range, where TensorFlow
// leaves the result undefined, saturates at 64 bits and then wraps, and NaN gives 0. A complex
// number becomes a real one by losing its imaginary part.
absl::Status CastInto(const Tensor& from, const Tensor& to);

// The same into a new tensor, or without a copy if there is nothing to do. The result is contiguous
// and aligned, on the same device; the CPU does the work.
absl::StatusOr<Tensor> Cast(const Tensor& tensor, DType dtype);

// Raw little-endian elements from a file, as a vector: a view of them, except for bools, where any
// byte but 0 must become 1. Fails if the sizes disagree. Not for strings.
absl::StatusOr<Tensor> ViewElements(const Spec& spec, const Bytes& bytes);

// The elements of an integer tensor, in row-major order.
Dims ToInts(const Tensor& tensor);

}  // namespace graphkit
