// What the ops that read strings, and Bucketize, tell of their inputs.
#pragma once

#include "graphkit/graph/inputs/meaning.h"
#include "graphkit/graph/model/graph.h"

namespace graphkit::inputs {

// The node that holds what `endpoint` merely passes on.
Endpoint HolderOf(const Graph& graph, Endpoint endpoint);
// Nothing unless it is a constant.
std::optional<Tensor> ConstantAt(const Graph& graph, Endpoint endpoint);

// What the node makes of its first input, if it is such an op. `use_of` gives the use of an output.
std::optional<Meaning> MeaningOfFirstInput(const Graph& graph, const Node& node,
                                           absl::FunctionRef<FeedUse(int)> use_of);

}  // namespace graphkit::inputs
