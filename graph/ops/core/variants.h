// Variant tensors. A scalar one is a handle to an object, such as a list or a ragged tensor. One of
// any other shape is a handle to an array of scalar ones.
#pragma once

#include <vector>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// An object that holds no variants itself. Only these may be the items of an array or of a list,
// because containers within containers could be made to nest without limit.
class VariantLeaf : public Object {};

// `items` are scalars, one for each element.
absl::StatusOr<Tensor> MakeVariants(const Shape& shape, std::vector<Tensor> items);

// The scalars in a variant tensor of any shape, in row-major order. They live as long as it does.
absl::Span<const Tensor> VariantsIn(const Tensor& variants);

}  // namespace graphkit
