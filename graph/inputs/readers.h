// What the ops that read strings, or put numbers in buckets, tell of their inputs.
#pragma once

#include "graphkit/graph/inputs/meaning.h"
#include "graphkit/graph/model/graph.h"
#include "graphkit/graph/model/stored_tensor.h"

namespace graphkit::inputs {

// The node that holds what `endpoint` merely passes on.
Endpoint HolderOf(const Graph& graph, Endpoint endpoint);
// That of a constant, without its elements, which may be many.
std::optional<StoredTensor> StoredValueOf(const Graph& graph, const Node& node);
// Nothing unless it is a constant that is not large.
std::optional<Tensor> ConstantAt(const Graph& graph, Endpoint endpoint);

// What the node makes of its first input, if it is such an op. `use_of` gives the use of an output.
std::optional<Meaning> MeaningOfFirstInput(const Graph& graph, const Node& node,
                                           absl::FunctionRef<FeedUse(int)> use_of);

// What an elementwise op tells of input `slot`: the constant strings that it is tested against, or
// where the boundaries of the result's buckets lie before the arithmetic. Null if it tells nothing.
std::shared_ptr<const Meaning> MeaningOfOperand(const Graph& graph, const Node& node, int slot,
                                                const Meaning* result);

}  // namespace graphkit::inputs
