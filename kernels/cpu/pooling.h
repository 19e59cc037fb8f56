#pragma once

#include "graphkit/kernels/cpu/routine.h"
#include "graphkit/kernels/cpu/window.h"

namespace graphkit::cpu {

// Padding takes no part in either: it is never the maximum, and the average does not count it.
enum class Pool : uint8_t { kMax, kAverage };

// run(input, -, output). float32 goes through oneDNN, other real types through plain loops.
absl::StatusOr<Routine> Pooling(Pool kind, DType dtype, const Window& window);

}  // namespace graphkit::cpu
