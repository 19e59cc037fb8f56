// For ops that allocate their own outputs. Unlike Tensor::Of, these fail cleanly for lack of
// memory.
#pragma once

#include "graphkit/graph/ops/op.h"

namespace graphkit {

// The outputs of an op, or the first error among them.
absl::StatusOr<Tensors> Results(std::initializer_list<absl::StatusOr<Tensor>> outputs);

// A vector of an integer dtype. Fails if a value does not fit.
absl::StatusOr<Tensor> IntVectorOf(absl::Span<const int64_t> values, DType dtype = DType::kInt64);

// Rows of `x`, which must have them. A negative one stands for `fallback`, which is one row.
absl::StatusOr<Tensor> TakeRows(const Tensor& x, absl::Span<const int64_t> rows,
                                const Tensor& fallback = {});

// Where each row of a ragged tensor starts among its `count` values, and where the last one ends.
// Fails unless the splits rise from 0 to `count`.
absl::StatusOr<Dims> RowSplitsOf(const Tensor& splits, int64_t count);

// The length of the longest row.
int64_t WidestRow(absl::Span<const int64_t> splits);

// A ragged tensor's rows as a sparse tensor has them. The splits come outermost first.
struct SparseLayout {
  static absl::StatusOr<SparseLayout> Of(absl::Span<const Dims> nested_splits);

  Tensor indices;
  Tensor dense_shape;
};

}  // namespace graphkit
