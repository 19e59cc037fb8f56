#pragma once

#include <vector>

#include "graphkit/kernels/device/scalar_functions.h"
#include "graphkit/kernels/tensor/shape.h"

namespace graphkit {

// softmax(adjusted scores) v in float32, where the scores are (q * q_scale) (k * k_scale)^T.
struct Attention {
  // Where the elements of a stack of matrices, [outer, inner, rows, columns], lie in a contiguous
  // tensor. This is how the transposes around attention cost nothing.
  struct View {
    int64_t offset = 0;
    Dims strides;
  };
  // A step between the scores and the softmax, such as a scale or a mask.
  struct Adjustment {
    // kAdd, kSub, kMul or kDiv of a score and a float. Or kSelect: a score is kept where a bool is
    // `keeps_where`, and is `filler` elsewhere.
    ScalarFunction function;
    bool keeps_where = true;
    float filler = 0;
  };

  Shape ShapeOfQ() const { return {outer, inner, queries, depth}; }
  Shape ShapeOfK() const { return {outer, inner, keys, depth}; }
  Shape ShapeOfV() const { return {outer, inner, keys, value_depth}; }
  Shape ShapeOfScores() const { return {outer, inner, queries, keys}; }
  Shape ShapeOfOutput() const { return {outer, inner, queries, value_depth}; }
  double flops() const {
    return 2 * static_cast<double>(ShapeOfScores().num_elements()) *
           static_cast<double>(depth + value_depth);
  }

  int64_t outer = 1, inner = 1, queries = 1, keys = 1, depth = 1, value_depth = 1;
  float q_scale = 1, k_scale = 1;
  std::vector<Adjustment> adjustments;
  std::vector<View> inputs;  // q, k, v, and the operand of each adjustment.
  View output;               // Its rows are contiguous.
};

}  // namespace graphkit
