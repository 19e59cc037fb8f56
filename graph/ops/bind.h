#pragma once

#include "graphkit/graph/model/graph.h"
#include "graphkit/graph/ops/call.h"

namespace graphkit {

// Checks a node of `graph`, and the dtypes of its inputs, against the signature of its op. An attr
// that the node lacks is taken from the inputs or from the signature's default.
absl::StatusOr<Call> Bind(const Graph& graph, const Node& node, absl::Span<const DType> inputs);

}  // namespace graphkit
