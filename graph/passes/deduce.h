// Shape inference and constant folding for one call. Planning (infer.h), and building and showing
// (shapes.h), walk their graphs differently, and both come here for each node.
#pragma once

#include "graphkit/graph/ops/core/call.h"

namespace graphkit {

// Which results to work out, of those that follow from what is known.
enum class Folding : uint8_t {
  kNothing,
  // Those that could be shapes, and handles. A fault in the values, such as a failing Assert, is
  // left for run time, since the node may never run.
  kSmall,
  kAll,  // Short of blowing a small input up into a huge constant.
};

struct Deduced {
  Tensors outputs;  // Abstract, unless they are folded.
  // Whether all shapes are known, and a kernel can run without another look from the rule.
  bool is_static = false;
  bool is_folded = false;
};

// `partial_values` are as for a ShapeContext.
absl::StatusOr<Deduced> Deduce(const Call& call, TensorRefs inputs, Folding folding,
                               TensorRefs partial_values = {});

// Whether it has few enough elements for a shape, a permutation or a padding.
bool IsSmall(const Spec& spec);

// Runs a call that needs no state and no function.
absl::StatusOr<Tensors> EvaluateAlone(const Call& call, TensorRefs inputs);

}  // namespace graphkit
