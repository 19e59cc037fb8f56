#pragma once

#include <optional>

#include "graphkit/graph/passes/program.h"

namespace graphkit::divergence {

// The size of the smallest table that the elements of a feed index, if they go to any unchanged.
// `program` is pruned, and need not be inferred.
std::optional<int64_t> IndexLimit(const Program& program, NodeId feed);

}  // namespace graphkit::divergence
