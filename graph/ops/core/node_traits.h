// The traits of an op, for code that has a node and no Call.
#pragma once

#include "graphkit/graph/model/graph.h"
#include "graphkit/graph/ops/core/rules.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {

// An op without a kernel has the default ones.
inline OpTraits TraitsOf(const Node& node) {
  const Op* op = FindOp(node.op);
  return op != nullptr ? op->traits : OpTraits();
}

inline OpKind KindOf(const Node& node) { return TraitsOf(node).kind; }

inline bool HasKind(const Graph& graph, OpKind kind) {
  return std::ranges::count(graph.nodes(), kind, KindOf) > 0;
}

}  // namespace graphkit
