#pragma once

#include "graphkit/graph/builder/expr.h"
#include "graphkit/kernels/layout/layout.h"

namespace graphkit {

// As for a Tensor, and so NHWCToNCHW() and the others take an Expr too. In a graph any size may be
// unknown, and the nodes are ordinary Pad, Reshape and Transpose ones.
Expr ConvertLayout(const Expr& x, Layout from, Layout to, const LayoutOptions& options = {},
                   Location location = Location::current());

}  // namespace graphkit
