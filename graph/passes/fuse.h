#pragma once

#include "graphkit/graph/passes/program.h"
#include "graphkit/kernels/base/stop_condition.h"
#include "graphkit/kernels/common/weight_cache.h"

namespace graphkit {

// Replaces each float32 convolution or matrix product whose weights are constant, together with as
// much of this chain as it finds, by one kernel with packed weights:
//
//   Pad -> convolution -> per-channel constants (bias, batch norm) -> residual -> activation
//
// Reshapes may come between. A value that anything else uses, or that is fetched, ends the chain.
absl::Status FuseConvolutions(Program& program, WeightCache& weights, const Target& target,
                              const StopCondition& stop);

}  // namespace graphkit
