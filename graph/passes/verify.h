#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Checks what every pass must keep true of an inferred program: each step comes once, after its
// inputs and its guard; constants have values; and a static step has the outputs that its shape
// rule gives for the inputs that it now has.
absl::Status Verify(const Program& program);

}  // namespace graphkit
