#pragma once

#include "graphkit/kernels/cpu/quantized.h"

namespace graphkit::cpu {

// QuantizedConvolution() without groups, as one product whose rows are the windows.
absl::StatusOr<Routine> QuantizedDirect(const QuantizedLayer& layer, bool allows_vnni);

}  // namespace graphkit::cpu
