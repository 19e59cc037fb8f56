#pragma once

#include "graphkit/graph/passes/fuse/rewriter.h"
#include "graphkit/graph/passes/fuse/strided_view.h"

namespace graphkit {

// What a fused op reads of one of its inputs.
struct Projection {
  Endpoint source;
  StridedView view;
  bool is_private;  // Once the op is fused, nothing else will read the source.
  int64_t offset = 0;
};

// Where private sources are fused products of the same input, puts their weights side by side in
// one product, and makes the projections views of that. A GPU is seldom kept busy by a narrow one.
void MergeProjections(absl::Span<Projection> projections, Rewriter& rewriter, Program& program);

}  // namespace graphkit
