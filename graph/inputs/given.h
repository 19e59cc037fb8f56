// The names and the values that a person gives, as a Session needs them.
#pragma once

#include "graphkit/graph/model/meta_graph.h"

namespace graphkit::inputs {

// The tensor that `name` stands for: a key of `tensors`, or else itself if it is in the graph.
absl::StatusOr<std::string> ResolveName(const std::string& name,
                                        const std::map<std::string, NamedTensor>& tensors,
                                        const MetaGraph& meta, const std::string& signature = "");

// What a tensor accepts, if it is an input of the graph.
std::optional<Spec> DeclaredSpec(const MetaGraph& meta, absl::string_view tensor);

// NumPy makes float64 and int64 unless told otherwise, and has neither bfloat16 nor quantised
// dtypes. So those are converted to `wanted`, and any other dtype is left for the run to refuse.
absl::StatusOr<Tensor> AdaptDType(const Tensor& given, DType wanted);

}  // namespace graphkit::inputs
