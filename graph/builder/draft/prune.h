#pragma once

#include <vector>

#include "graphkit/graph/builder/draft/draft.h"

namespace graphkit::internal {

// Removes all but `roots` and what they need. That includes whatever gives their variables and
// tables a first value.
void PruneTo(std::vector<NodeId> roots, Draft& draft);

}  // namespace graphkit::internal
