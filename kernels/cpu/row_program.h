#pragma once

#include "graphkit/kernels/common/row_program.h"
#include "graphkit/kernels/cpu/vector_math.h"

namespace graphkit::cpu {

// It runs a block at a time, so all that lies between the steps stays in the first cache. Each
// function must have a vector form.
RowRoutine Compile(const RowProgram& program);

}  // namespace graphkit::cpu
