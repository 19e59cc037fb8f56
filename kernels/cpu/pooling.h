#pragma once

#include "graphkit/kernels/common/reduction.h"
#include "graphkit/kernels/common/routine.h"
#include "graphkit/kernels/common/window.h"

namespace graphkit::cpu {

// run(input, -, output). float32 goes through oneDNN, other real types through plain loops.
absl::StatusOr<Routine> Pooling(Pool kind, DType dtype, const Window& window);

}  // namespace graphkit::cpu
