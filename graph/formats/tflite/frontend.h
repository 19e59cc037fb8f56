#pragma once

#include "graphkit/graph/formats/frontend.h"

namespace graphkit {

// The main graph holds the first subgraph and those of the other signatures, side by side. Control
// edges keep the ops that touch one piece of state in the file's order.
const Frontend& TfLiteFrontend();

namespace tflite {

// The op of a stored tensor, which is its attr `value`.
inline constexpr absl::string_view kConstantOp = "constant";
// That of a tensor which keeps its value from one run to the next, and starts as zeros.
inline constexpr absl::string_view kVariableOp = "variable";
// That of one to which nothing gives a value.
inline constexpr absl::string_view kUnwrittenOp = "unwritten";

// Marks a custom op. Its options are attrs if they can be, and else the bytes of `custom_options`.
inline constexpr absl::string_view kIsCustom = "(custom)";

// A tensor's `dtype`, `shape`, `scale`, `zero_point` and `quantized_dimension` are attrs of its
// node. This is what their names begin with: nothing for an input, an argument or a stored tensor,
// and else "output.", "output1." and so on.
std::string PrefixOfTensor(const Node& node, int32_t port);
// The same for a tensor within an op, of which only the quantisation matters.
std::string PrefixOfIntermediate(int64_t index);

}  // namespace tflite
}  // namespace graphkit
