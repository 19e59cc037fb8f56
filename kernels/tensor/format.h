// Tensors as text for people. Strings come out quoted and safe to print.
#pragma once

#include <string>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// The element at a row-major offset, with enough digits to tell it from its neighbours.
std::string FormatElement(const Tensor& tensor, int64_t offset);

// "{1, 2, 3, ...}" in row-major order, or the bare value of a scalar.
std::string FormatValues(const Tensor& tensor, int64_t max_elements = 8);

// "float32[2,2] {1, 2, 3, 4}"
std::string ToString(const Tensor& tensor);

}  // namespace graphkit
