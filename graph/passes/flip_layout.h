#pragma once

#include "graphkit/graph/passes/shapes.h"

namespace graphkit {

// What ChangeLayout() does to one graph or function body. The nodes in `named`, and those
// that nothing uses, go on giving what they gave. A node that is no longer needed becomes kMissing.
void FlipLayout(ShapeInference& inference, bool to_channels_first, absl::Span<const NodeId> named,
                Graph& graph);

}  // namespace graphkit
