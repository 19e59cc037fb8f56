#pragma once

#include "graphkit/graph/ops/core/placement.h"
#include "graphkit/graph/passes/program.h"
#include "graphkit/kernels/base/stop_condition.h"
#include "graphkit/kernels/common/weight_cache.h"

namespace graphkit {

// Gives static steps their GPU kernels, uploads the constants that those read, and adds a step
// wherever a value must cross between the host and the GPU. Dynamic steps place themselves as they
// run, so their results, like feeds, may be anywhere.
absl::Status Place(Program& program, Placer& placer, WeightCache& weights,
                   const StopCondition& stop);

}  // namespace graphkit
