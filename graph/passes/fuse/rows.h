#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Replaces each group of float32 elementwise ops and means along the last axis, of which only one
// result is used elsewhere, by a _FusedRows, which runs on the CPU.
void FuseRows(Program& program);

}  // namespace graphkit
