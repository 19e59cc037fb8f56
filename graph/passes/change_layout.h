#pragma once

#include "graphkit/graph/model/model.h"
#include "graphkit/kernels/layout/layout.h"

namespace graphkit {

// A model with the same inputs, outputs and results, whose convolutions, poolings and batch norms
// use `layout`: kNHWC or kNCHW, which for volumes stand for NDHWC and NCDHW. Function bodies are
// rewritten too.
//
// The ops between them follow where they can, so that Transpose nodes are left only at the edges of
// each stretch. Nodes keep their names, but an inner one may now give the new layout.
absl::StatusOr<Model> ChangeLayout(const Model& model, Layout layout);

}  // namespace graphkit
