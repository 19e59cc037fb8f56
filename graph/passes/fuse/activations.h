#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Finds GELU, its approximation by tanh, and Swish, however their arithmetic is arranged, and makes
// one step of each. A later pass can then put that in a product's epilogue.
void FuseActivations(Program& program);

}  // namespace graphkit
