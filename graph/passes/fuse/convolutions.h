#pragma once

#include "graphkit/graph/passes/program.h"

namespace graphkit {

// Replaces each float32 convolution or matrix product whose weights are constant, together with as
// much of this chain as it finds, by a _FusedConvolution:
//
//   Pad -> convolution -> per-channel constants (bias, batch norm) -> residual -> activation
//
// Reshapes may come between. A value that anything else uses, or that is fetched, ends the chain.
void FuseConvolutions(Program& program);

// Replaces a fused 1x1 convolution, and the depthwise one that alone reads it, by an
// _ExpandedDepthwise where that pays. Only our own CPU kernels can run it.
void FuseExpansions(Program& program);

}  // namespace graphkit
