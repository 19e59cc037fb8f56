#pragma once

#include "graphkit/graph/model/model.h"

namespace graphkit {

// Whether the model could compute the outputs of `interface` from its inputs, without doing so. It
// plans the run for the declared shapes, with every branch and loop body, and checks that each
// variable and table that is read has its content. That reads their values and runs the init op.
// Errors are those that the run would give, and name the node.
absl::Status DryRun(const Model& model, const Signature& interface);

}  // namespace graphkit
