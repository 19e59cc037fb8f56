#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Works out which branch each node is in, so that the steps can run in one fixed order.
//
// The value that a Switch does not take is dead, and so is all that depends on it, up to a Merge.
// Here each such step gets a guard, and reads the Switch's input directly; so weights are still
// constants, and shapes still known, inside a branch. Only guards, the inputs of a Merge and
// fetches are ever dead at run time.
//
// This is the last use of control edges. They are removed, and their sources become targets.
absl::Status AddGuards(Program& program);

}  // namespace graphkit
