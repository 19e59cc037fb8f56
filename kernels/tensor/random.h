#pragma once

#include <cstdint>

#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {

// Values drawn uniformly from [low, high), the same on every platform for one seed. Integers are
// rounded down, and a bool is true when the draw is in the upper half. Not for strings.
absl::StatusOr<Tensor> RandomTensor(const Spec& spec, uint64_t seed, double low = -1,
                                    double high = 1);

}  // namespace graphkit
