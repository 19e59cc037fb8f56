// One way to write a computation:
//
//   Expr y = Softmax(Relu(MatMul(x, w) + b));
//
// It runs at once, unless a GraphScope makes it add nodes to a graph, or it is in the body of a
// TracedFunction. This header brings in all of the builder.
#pragma once

#include "graphkit/graph/builder/array_ops.h"
#include "graphkit/graph/builder/call_op.h"
#include "graphkit/graph/builder/control_flow.h"
#include "graphkit/graph/builder/function.h"
#include "graphkit/graph/builder/graph_builder.h"
#include "graphkit/graph/builder/layout_ops.h"
#include "graphkit/graph/builder/math_ops.h"
#include "graphkit/graph/builder/nn_ops.h"
#include "graphkit/graph/builder/scopes.h"
#include "graphkit/graph/builder/signal_ops.h"
#include "graphkit/graph/builder/variable.h"
