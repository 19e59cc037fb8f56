// How the graphs of ONNX and TensorFlow Lite files are held.
//
// A node has the file's own op, and its attrs or options under their own names. Each input of the
// graph and each stored tensor is a node too. Subgraphs are functions. What the file says in other
// ways becomes an attr in parentheses, which cannot be confused with one of the op's.
#pragma once

#include "absl/strings/string_view.h"

namespace graphkit::native {

// Has the attrs `dtype` and `shape`.
inline constexpr absl::string_view kInputOp = "input";

// The positions of optional inputs that are left out before a later one. They have no edge.
inline constexpr absl::string_view kAbsentInputs = "(absent inputs)";
// The same for outputs, which keep their ports.
inline constexpr absl::string_view kAbsentOutputs = "(absent outputs)";
// The number of outputs, unless it is 1.
inline constexpr absl::string_view kOutputCount = "(outputs)";
// A tensor of a dtype that a Tensor cannot hold, such as int4, is a vector of its bytes. These
// follow the name of its attr, and give what it really is.
inline constexpr absl::string_view kPackedDType = " (dtype)";
inline constexpr absl::string_view kPackedShape = " (shape)";

// The signature that is made up for a file that has none, with the tensors' names as its keys.
inline constexpr absl::string_view kDefaultSignature = "serving_default";

// The collections of the header. These two list the tensors of the main graph in their order.
inline constexpr absl::string_view kInputOrder = "inputs";
inline constexpr absl::string_view kOutputOrder = "outputs";
// These are followed by a domain, and by a key.
inline constexpr absl::string_view kOpsetPrefix = "opset ";
inline constexpr absl::string_view kMetadataPrefix = "metadata ";
// Where the nodes end of each of the TensorFlow Lite subgraphs that are side by side in the graph.
inline constexpr absl::string_view kSubgraphEnds = "subgraph ends";

// A name that is empty or taken is followed by this and a number, which does not count.
inline constexpr absl::string_view kRepeatMark = " #";

}  // namespace graphkit::native
