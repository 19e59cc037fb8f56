// The argument names, attr types and defaults of TensorFlow's ops.
#pragma once

#include <cstdint>
#include <optional>

#include "graphkit/graph/model/graph.h"

namespace graphkit {
namespace proto {
class OpDef;
}

// Null if TensorFlow has no such op. The result lives for ever. Thread-safe.
const proto::OpDef* FindBuiltinSignature(absl::string_view op);

// The position among all of a node's outputs of the `index`th tensor of the output called `name`.
// Nothing if the signature and the node's attrs do not tell.
std::optional<int32_t> OutputPort(const proto::OpDef& signature, const Node& node,
                                  absl::string_view name, int32_t index);

}  // namespace graphkit
