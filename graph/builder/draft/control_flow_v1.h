// Copies traced bodies into the current draft, between the nodes of TensorFlow 1's control flow.
#pragma once

#include <vector>

#include "graphkit/graph/builder/draft/trace.h"

namespace graphkit::internal {

// `inputs` are the predicate, then the captures.
absl::StatusOr<Exprs> LowerCond(const std::vector<Endpoint>& inputs, const Trace& if_true,
                                const Trace& if_false, const std::vector<Spec>& outputs);

// `inputs` are the initial values, then the captures.
absl::StatusOr<Exprs> LowerWhile(const std::vector<Endpoint>& inputs, const Trace& condition,
                                 const Trace& body, const std::vector<Spec>& outputs);

}  // namespace graphkit::internal
