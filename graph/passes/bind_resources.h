#pragma once

#include "graphkit/graph/ops/core/resources.h"
#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Makes a constant of each node that names a variable or a table, unless that is anonymous. The
// handle of a variable that nothing in the program can write is read-only, which lets inference
// fold its value in.
absl::Status BindResources(const MetaGraph& meta, Resources& resources, Program& program);

}  // namespace graphkit
