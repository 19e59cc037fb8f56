#pragma once

#include "graphkit/graph/ops/op.h"

namespace graphkit {

// _EmbeddingBag(table, ids): the mean of the rows of a float32 matrix that each run of ids along
// the last axis picks. Only a pass makes it.
const Op& EmbeddingBagOp();

}  // namespace graphkit
