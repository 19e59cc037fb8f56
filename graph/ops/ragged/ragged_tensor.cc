#include "graphkit/graph/ops/ragged/ragged_tensor.h"

#include <numeric>

#include "graphkit/graph/ops/core/results.h"
#include "graphkit/kernels/tensor/memory_budget.h"

namespace graphkit {

absl::StatusOr<RaggedTensor> RaggedTensor::FromInputs(const ShapeContext& c, int depth) {
  RaggedTensor ragged;
  ragged.values = c.input(depth);
  if (IsHandle(ragged.values.dtype()))
    return Unimplemented("there is no kernel for ", ragged.values.dtype());
  GRAPHKIT_REQUIRE(depth == 0 || ragged.values.rank() > 0, "the values must not be a scalar");
  ragged.splits.resize(depth);
  for (int level = depth - 1; level >= 0; --level) {
    const int64_t count =
        level + 1 < depth ? std::ssize(ragged.splits[level + 1]) - 1 : ragged.values.dim(0);
    GRAPHKIT_ASSIGN_OR_RETURN(ragged.splits[level], RowSplitsOf(c.input(level), count));
  }
  return ragged;
}

absl::StatusOr<RaggedTensor> RaggedTensor::Take(Dims picked) const {
  RaggedTensor taken;
  for (const Dims& level : splits) {
    Dims& own = taken.splits.emplace_back(1, 0);
    for (const int64_t row : picked)
      own.push_back(AddSizes(own.back(), level[row + 1] - level[row]));
    GRAPHKIT_RETURN_IF_ERROR(ExpectRoomFor(MultiplySizes(own.back(), 2 * sizeof(int64_t))));
    Dims children(own.back());
    for (size_t i = 0; i < picked.size(); ++i)
      std::iota(children.data() + own[i], children.data() + own[i + 1], level[picked[i]]);
    picked = std::move(children);
  }
  GRAPHKIT_ASSIGN_OR_RETURN(taken.values, TakeRows(values, picked));
  return taken;
}

absl::Status RaggedTensor::ArrangeRows(const Shape& shape) {
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    GRAPHKIT_RETURN_IF_ERROR(
        ExpectRoomFor(MultiplySizes(shape.num_elements(0, axis), sizeof(int64_t))));
    Dims level(shape.num_elements(0, axis) + 1);
    for (int64_t i = 0; i < std::ssize(level); ++i) level[i] = i * shape[axis];
    splits.insert(splits.begin(), std::move(level));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensors> RaggedTensor::ToOutputs(DType splits_dtype) const {
  Tensors outputs;
  for (const Dims& level : splits) {
    GRAPHKIT_ASSIGN_OR_RETURN(outputs.emplace_back(), IntVectorOf(level, splits_dtype));
  }
  outputs.push_back(values);
  return outputs;
}

}  // namespace graphkit
