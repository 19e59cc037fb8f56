#pragma once

#include "graphkit/kernels/cpu/quantized.h"

namespace graphkit::cpu {

// QuantizedConvolution() with one group for each channel of the input and of the output.
absl::StatusOr<Routine> QuantizedDepthwise(const QuantizedLayer& layer, bool allows_vnni);

}  // namespace graphkit::cpu
