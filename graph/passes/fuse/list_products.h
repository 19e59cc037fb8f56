#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Takes the input product of a recurrent layer out of its loop, in effect: an item of a list that
// has not changed, times constant weights, becomes an _ItemProduct. That multiplies many items at
// once when it sees them read in order, and so fetches the weights once for all of them.
void FuseListProducts(Program& program);

}  // namespace graphkit
