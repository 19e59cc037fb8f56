#pragma once

#include "graphkit/graph/formats/frontend.h"
#include "graphkit/graph/model/attr_data.h"

namespace graphkit {

const Frontend& OnnxFrontend();

namespace onnx {

inline constexpr absl::string_view kStandardDomain = "ai.onnx";
inline constexpr int64_t kNewestOpset = 29;

// The op of a stored tensor, which is its attr `value`.
inline constexpr absl::string_view kInitializerOp = "initializer";
// Of a node whose op is not a standard one.
inline constexpr absl::string_view kDomain = "(domain)";
// A subgraph takes the values that it uses from outside as its last arguments. They are the last
// inputs of its node too, for one subgraph after another in the order of the attrs' names. This
// lists how many each has.
inline constexpr absl::string_view kCaptures = "(captures)";
// The name and the op of a node in a local function. Its attrs are the function's defaults.
inline constexpr absl::string_view kAttrsOfFunction = "_attrs";
// What a subgraph says of a result. It follows from the ops, and does not count in a comparison.
inline constexpr absl::string_view kDeclaredShape = "(declared shape)";
// The names of the axes of an input.
inline constexpr absl::string_view kAxisNames = "(axis names)";

// The op as that opset defines it. Null if it does not.
const proto::OpDef* FindSignature(absl::string_view domain, absl::string_view op, int64_t opset);

// 0 if neither the model nor its functions import the domain.
int64_t OpsetOf(const proto::MetaGraphDef& header, absl::string_view domain);

// A Constant's value as a tensor, from an attr such as `value_ints`. Null if it is no such attr.
Tensor TensorOfConstant(absl::string_view name, const AttrData& value);

// From a TensorProto.DataType. Throws for a number that none can have.
DType DTypeOf(int64_t number);

}  // namespace onnx
}  // namespace graphkit
