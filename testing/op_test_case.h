#pragma once

#include <string>
#include <vector>

#include "graphkit/graph/ops/attrs.h"
#include "graphkit/testing/tensor_matchers.h"

namespace graphkit::test {

// One call of an op, and what it must give:
//
//   ExpectPasses({.op = "TopKV2",
//                 .inputs = {{1.0, 4.0, 2.0}, 2},
//                 .outputs = {TensorNear({4, 2}), TensorEq({1, 2})}});
struct OpTestCase {
  std::string op;
  Inputs inputs;  // Tensors or literals.
  Attrs attrs;
  // TensorEq(), TensorNear(), TensorWithinRelativeError(), TensorSatisfies() or any other.
  std::vector<::testing::Matcher<const Tensor&>> outputs;
};

// Runs the op on each device: eagerly, and in a graph and a function, on constants and on feeds of
// known, unknown and rankless shapes. What the shape rule inferred must fit each real output.
void ExpectPasses(const OpTestCase& test, Location location = Location::current());

}  // namespace graphkit::test
