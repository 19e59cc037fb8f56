#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Replaces each outermost loop of Enter, Merge, Switch, NextIteration and Exit nodes by one step,
// whose body is a program of its own that `finish` is given to complete. Leaves `program` ordered.
// Fails for a node that mixes values from inside and outside a loop, and for a fetch from inside.
absl::Status ExtractLoops(Program& program, absl::FunctionRef<absl::Status(Program& body)> finish);

}  // namespace graphkit
