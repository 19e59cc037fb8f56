#pragma once

#include <set>

#include "graphkit/graph/model/meta_graph.h"

namespace graphkit {

// Rewires the nodes in `order`, which is a dependency order, around each Identity, IdentityN and
// NoOp that is not among `kept`. Users inherit the waits that can matter: for whatever has an
// effect, may be dead, or follows such a node.
void BypassIdentities(const MetaGraph& meta, absl::Span<const NodeId> order,
                      const std::set<NodeId>& kept, Graph& graph);

}  // namespace graphkit
