#pragma once

#include "graphkit/graph/model/meta_graph.h"

namespace graphkit {

// What ChangeLayout() does to one graph or function body of `meta`. The nodes in `named`, and those
// that nothing uses, go on giving what they gave. A node that is no longer needed becomes kMissing.
void FlipLayout(const MetaGraph& meta, bool to_channels_first, absl::Span<const NodeId> named,
                Graph& graph);

}  // namespace graphkit
