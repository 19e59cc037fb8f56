#pragma once

#include <vector>

#include "graphkit/graph/ops/core/variants.h"
#include "graphkit/graph/ops/op.h"

namespace graphkit {

// Rows of different lengths, to any depth. The splits are valid, and come outermost first. Without
// any, it is just its values.
struct RaggedTensor : VariantLeaf {
  // From the first `depth` inputs, which are splits, and the next.
  static absl::StatusOr<RaggedTensor> FromInputs(const ShapeContext& c, int depth);

  int64_t rows() const { return splits.empty() ? values.dim(0) : std::ssize(splits[0]) - 1; }
  // Those of its rows, which must exist. The result has its own memory.
  absl::StatusOr<RaggedTensor> Take(Dims picked) const;
  // Adds outer levels, in which the rows are arranged as the elements of a tensor of `shape` are.
  absl::Status ArrangeRows(const Shape& shape);
  // The splits and then the values.
  absl::StatusOr<Tensors> ToOutputs(DType splits_dtype) const;

  std::vector<Dims> splits;
  Tensor values;
};

}  // namespace graphkit
