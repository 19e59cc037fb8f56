#pragma once

#include "graphkit/graph/ops/op.h"

namespace graphkit {

using DTypes = absl::InlinedVector<DType, 4>;
using Tensors = absl::InlinedVector<Tensor, 1>;

// An op with its attrs. Planning, constant folding and eager execution all go through these steps.
struct Call {
  // Abstract outputs. Unavailable if their shapes depend on a value that `inputs` lacks.
  absl::StatusOr<Tensors> Infer(TensorRefs inputs) const;

  // For an op that is not a view. `outputs` come from Infer().
  absl::StatusOr<Kernel> Prepare(TensorRefs inputs, const Tensors& outputs) const;

  // All at once, into new tensors or views of the inputs.
  absl::StatusOr<Tensors> Evaluate(TensorRefs inputs, Scratch& scratch) const;

  const Op* op = nullptr;
  Attrs attrs;
  DTypes output_dtypes;
};

}  // namespace graphkit
