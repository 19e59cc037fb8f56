// Works out dtypes and shapes with no feed at hand, so with sizes and ranks that may be unknown.
#pragma once

#include <memory>
#include <vector>

#include "graphkit/graph/model/meta_graph.h"
#include "graphkit/graph/ops/core/call.h"

namespace graphkit {

// What is known of a tensor before anything runs.
struct Known {
  const Spec& spec() const { return tensor.spec(); }

  // Abstract, unless it is a small constant or the handle of a variable or a table. Such a handle
  // stands for an empty one with the right declaration.
  Tensor tensor;
  // Null, or a short run of integers in which ShapeContext::kUnknownValue marks those not known.
  Tensor partial;
};
using Knowns = absl::InlinedVector<Known, 1>;

// With nothing known but `spec`.
inline Known KnownSpec(Spec spec) { return {.tensor = Tensor::Abstract(std::move(spec))}; }

// With a copy of `value`, if it is small.
Known KnownValue(const Tensor& value);
Knowns KnownTensors(const Tensors& tensors);

// The outputs of one call. Fails for inputs that cannot be right, whatever their unknown parts.
absl::StatusOr<Knowns> InferOutputs(const Call& call, absl::Span<const Known* const> inputs);

// The outputs of each node, by NodeId, looking into the functions that are called. A node has none
// if its op is unknown or does not accept its dtypes; one that does not accept its shapes has
// outputs of unknown shape. `graph` is `meta`'s, or is made from it. Entries that `known` has
// already are kept, and stand in for their nodes.
std::vector<Knowns> InferShapes(const MetaGraph& meta, const Graph& graph,
                                std::vector<Knowns> known = {});

// The same for several graphs of one MetaGraph, such as all its functions. What it finds out about
// a call serves them all, and they share one limit on the work, in step with the model's size.
class ShapeInference {
 public:
  explicit ShapeInference(const MetaGraph& meta);
  ~ShapeInference();

  std::vector<Knowns> Run(const Graph& graph, std::vector<Knowns> known = {});

 private:
  class Walker;
  std::unique_ptr<Walker> walker_;
};

}  // namespace graphkit
