#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Joins a gather of rows and their mean into an _EmbeddingBag, which never writes those rows out.
// Unlike the other fusions it needs only ranks, since the batches of text models often have no size
// until they run.
void FuseBags(Program& program);

}  // namespace graphkit
