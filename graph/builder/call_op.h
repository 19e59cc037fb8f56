// Calling any op by name, and the ops that start a computation.
#pragma once

#include <vector>

#include "graphkit/graph/builder/expr.h"
#include "graphkit/graph/ops/attrs.h"
#include "graphkit/graph/ops/op.h"

namespace graphkit {

// Calls one of TensorFlow's ops, or one from RegisterOp(), and gives its first output:
//
//   CallOp("LeakyRelu", {x}, {{"alpha", 0.1}})
//
// Attrs that follow from the inputs, or have a default, can be left out. Lists of inputs are given
// one after the other. An op needs a kernel only to run. For a node without outputs, the result
// stands for the node.
Expr CallOp(absl::string_view op, const Inputs& inputs, const Attrs& attrs = {},
            Location location = Location::current());

// The same, with all the outputs.
Exprs CallMultiOp(absl::string_view op, const Inputs& inputs, const Attrs& attrs = {},
                  Location location = Location::current());

// A literal or a Tensor as an Expr. `dtype` is for a literal.
Expr Constant(const Input& value, DType dtype = DType::kInvalid);

// An input of the graph. Use -1 for a size that may vary.
Expr Placeholder(absl::string_view name, DType dtype, const Shape& shape = Shape::UnknownRank(),
                 Location location = Location::current());

// A node that does nothing but wait for others.
Expr Group(const Exprs& first, Location location = Location::current());

// Runs `callable` as an op with these outputs. The graph, and the models that are made of it, keep
// it alive; once saved, such a graph cannot run.
Exprs HostCall(HostCallable callable, const Inputs& inputs, const std::vector<Spec>& outputs = {},
               Location location = Location::current());

namespace internal {

// These take the location from the first input, so that op functions report their caller's.
Expr Apply(absl::string_view op, const Input& x);
Expr Apply(absl::string_view op, const Input& a, const Input& b);
inline Exprs ApplyAll(absl::string_view op, const Inputs& inputs, const Attrs& attrs = {}) {
  return CallMultiOp(op, inputs, attrs,
                     inputs.empty() ? Location::current() : inputs[0].location());
}
inline Expr ApplyTo(absl::string_view op, const Inputs& inputs, const Attrs& attrs = {}) {
  return ApplyAll(op, inputs, attrs)[0];
}

}  // namespace internal
}  // namespace graphkit
