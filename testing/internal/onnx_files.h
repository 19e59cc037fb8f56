// ONNX models for tests, written field by field, so that they can be wrong in any way.
//
//   OnnxFile(OnnxInput("x", {2}) + OnnxNode("Relu", {"x"}, {"y"}) + OnnxOutput("y", {2}))
#pragma once

#include "graphkit/graph/formats/onnx/schema.h"
#include "graphkit/graph/formats/protobuf/wire.h"
#include "graphkit/testing/internal/support.h"

namespace graphkit::test {

inline std::string OnnxNumber(int field, int64_t value) {
  return Varint(field << 3) + Varint(value);
}
inline std::string OnnxEntry(const std::string& key, const std::string& value) {
  return DelimitedField(onnx::Entry::kKey, key) + DelimitedField(onnx::Entry::kValue, value);
}

// Fields of a node.

inline std::string OnnxAttr(const std::string& name, int kind, const std::string& value) {
  using onnx::AttributeProto;
  return DelimitedField(onnx::NodeProto::kAttrs, DelimitedField(AttributeProto::kName, name) +
                                                     OnnxNumber(AttributeProto::kKind, kind) +
                                                     value);
}
inline std::string OnnxInt(const std::string& name, int64_t value) {
  return OnnxAttr(name, 2, OnnxNumber(onnx::AttributeProto::kInt, value));
}
inline std::string OnnxSubgraph(const std::string& name, const std::string& graph) {
  return OnnxAttr(name, 5, DelimitedField(onnx::AttributeProto::kGraph, graph));
}

// Fields of a graph. All its tensors are float32.

inline std::string OnnxNode(const std::string& op, const std::vector<std::string>& inputs,
                            const std::vector<std::string>& outputs, std::string fields = "") {
  using onnx::NodeProto;
  for (const std::string& name : inputs) fields += DelimitedField(NodeProto::kInputs, name);
  for (const std::string& name : outputs) fields += DelimitedField(NodeProto::kOutputs, name);
  return DelimitedField(onnx::GraphProto::kNodes, fields + DelimitedField(NodeProto::kOp, op));
}
inline std::string OnnxValue(const std::string& name, const Shape& shape) {
  using onnx::TypeProto;
  std::string dims;
  for (const int64_t size : shape.dims())
    dims +=
        DelimitedField(TypeProto::kDims, size < 0 ? "" : OnnxNumber(TypeProto::kDimValue, size));
  const std::string tensor =
      OnnxNumber(TypeProto::kElement, 1) + DelimitedField(TypeProto::kShape, dims);
  return DelimitedField(onnx::ValueInfoProto::kName, name) +
         DelimitedField(onnx::ValueInfoProto::kType, DelimitedField(TypeProto::kTensor, tensor));
}
inline std::string OnnxInput(const std::string& name, const Shape& shape) {
  return DelimitedField(onnx::GraphProto::kInputs, OnnxValue(name, shape));
}
inline std::string OnnxOutput(const std::string& name, const Shape& shape) {
  return DelimitedField(onnx::GraphProto::kOutputs, OnnxValue(name, shape));
}
// `fields` say where its elements are.
inline std::string OnnxWeight(const std::string& name, const Shape& shape, std::string fields) {
  using onnx::TensorProto;
  for (const int64_t size : shape.dims()) fields += OnnxNumber(TensorProto::kDims, size);
  return DelimitedField(
      onnx::GraphProto::kInitializers,
      fields + OnnxNumber(TensorProto::kDType, 1) + DelimitedField(TensorProto::kName, name));
}
inline std::string BytesOf(const std::vector<float>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)};
}
inline std::string OnnxRaw(const std::vector<float>& numbers) {
  return DelimitedField(onnx::TensorProto::kRaw, BytesOf(numbers));
}

inline std::string OnnxFile(const std::string& graph, int opset = 17) {
  using onnx::ModelProto;
  return OnnxNumber(ModelProto::kIrVersion, 8) + DelimitedField(ModelProto::kGraph, graph) +
         DelimitedField(ModelProto::kOpsets, OnnxNumber(onnx::Entry::kValue, opset));
}

}  // namespace graphkit::test
