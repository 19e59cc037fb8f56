#pragma once

#include "graphkit/graph/ops/op.h"

namespace graphkit {

// What a loop of Enter, Merge, Switch, NextIteration and Exit nodes runs as. Its body takes the
// inputs, and gives the outputs, then the next values of the attr `carried` leading inputs. A
// result is null when it is dead: the next values in the last round, and the outputs in the others.
const Op& FrameLoopOp();

}  // namespace graphkit
