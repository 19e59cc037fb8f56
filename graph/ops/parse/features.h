// What the six ops that parse examples ask for. They spell it in different ways, with inputs or
// with attrs, but name their arguments alike.
#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/ops/op.h"

namespace graphkit {

struct Feature {
  enum class Layout : uint8_t { kDense, kSparse, kRagged };
  static constexpr int kNoOutput = -1;

  // Whether an example may have any number of rows, and not just one, of a dense feature.
  bool is_padded() const { return !is_list && shape.rank() > 0 && shape[0] == Shape::kUnknownDim; }
  // That of one such row, or else `shape`.
  Shape row_shape() const;

  std::string key;  // Empty if it is not known yet.
  DType dtype = DType::kInvalid;
  Layout layout = Layout::kDense;
  bool is_list = false;  // A SequenceExample has it for each step.

  // For a dense one.
  Shape shape;
  const Tensor* fallback = nullptr;  // One of the op's inputs: its default, or its padding.
  bool is_required = false;
  // For a ragged one.
  DType splits_dtype = DType::kInt64;

  // The op's outputs that hold it.
  int values = kNoOutput;
  int indices = kNoOutput;
  int dense_shape = kNoOutput;
  int outer_splits = kNoOutput;  // By example.
  int inner_splits = kNoOutput;  // By step.
  int lengths = kNoOutput;
};

// `c` has a bound call of `op`, whose inputs need not have values.
absl::StatusOr<std::vector<Feature>> FeaturesOf(absl::string_view op, const ShapeContext& c);

bool ParsesSequences(absl::string_view op);

}  // namespace graphkit
