#pragma once

#include <vector>

#include "graphkit/graph/inputs/meaning.h"
#include "graphkit/graph/passes/program.h"

namespace graphkit::inputs {

// One for each feed. `program` is pruned from `meta`, and need not be inferred. Strings are also
// followed into loops and branches.
std::vector<FeedUse> FindUses(const MetaGraph& meta, const Program& program);

}  // namespace graphkit::inputs
