// Decoding the attrs of a Node, on demand.
#pragma once

#include <optional>
#include <string>

#include "graphkit/graph/model/attr_data.h"
#include "graphkit/graph/model/graph.h"
#include "graphkit/graph/model/stored_tensor.h"
#include "graphkit/kernels/tensor/tensor.h"

namespace graphkit {
namespace proto {
class AttrValue;
class TensorShapeProto;
}  // namespace proto

// The TensorProto in an encoded AttrValue that holds just a tensor. Pass it to
// StoredTensor::Decode, which unlike ParseAttr does not copy the elements.
std::optional<absl::string_view> TensorInAttr(absl::string_view encoded);

// The tensor in a node's attr, as a view. NotFound if the attr is absent or of another kind.
absl::StatusOr<StoredTensor> TensorAttr(const Graph& graph, const Node& node,
                                        absl::string_view name);
// Of a node of `graph`.
absl::StatusOr<AttrData> DecodeAttr(const Graph& graph, const Attr& attr);

absl::StatusOr<proto::AttrValue> ParseAttr(absl::string_view encoded);

// The value of a node's attr. Nothing if it is absent, damaged or of another kind.
std::optional<DType> TypeAttr(const Node& node, absl::string_view name);
std::optional<Shape> ShapeAttr(const Node& node, absl::string_view name);
std::optional<std::string> StringAttr(const Node& node, absl::string_view name);

// For people, and safe to print: `"SAME"`, `[1, 2, 2, 1]`, `float32`, `float32[2] {0.5, 1}`.
std::string FormatAttr(absl::string_view encoded);
std::string FormatAttr(const Attr& attr);

// Whether the bytes are data and not text, in any encoding that has no NUL.
bool IsBlob(absl::string_view bytes);

Shape ToShape(const proto::TensorShapeProto& proto);
void WriteShape(const Shape& shape, proto::TensorShapeProto& proto);

}  // namespace graphkit
