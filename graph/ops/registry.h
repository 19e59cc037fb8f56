#pragma once

#include <vector>

#include "graphkit/graph/ops/op.h"

namespace graphkit {

// Null if graphkit cannot run the op. Thread-safe.
const Op* FindOp(absl::string_view name);

// Sorted by name.
absl::Span<const Op> AllOps();

// The families, each in the file of its name. They are listed explicitly because a linker drops
// self-registering globals from a static library.
std::vector<Op> BinaryOps();
std::vector<Op> ConvolutionOps();
std::vector<Op> EinsumOps();
std::vector<Op> GatherOps();
std::vector<Op> GeneratorOps();
std::vector<Op> JoinOps();
std::vector<Op> LogicOps();
std::vector<Op> MatMulOps();
std::vector<Op> NormalizationOps();
std::vector<Op> PoolingOps();
std::vector<Op> RearrangeOps();
std::vector<Op> ReductionOps();
std::vector<Op> ResizeOps();
std::vector<Op> SliceOps();
std::vector<Op> UnaryOps();
std::vector<Op> ViewOps();

}  // namespace graphkit
