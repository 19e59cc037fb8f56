// ONNX's ops by family, each in the file of its name, and what the families share.
#pragma once

#include "graphkit/graph/lower/site.h"
#include "graphkit/graph/lower/windows.h"

namespace graphkit::lower::onnx {

// The opset that the model imports, which the translator gives each node as an attr.
inline constexpr absl::string_view kOpset = "(opset)";
inline int64_t OpsetOf(const Site& op) { return op.Int(kOpset); }

std::vector<NativeOp> AttentionOps();
std::vector<NativeOp> ConvolutionOps();
std::vector<NativeOp> ElementwiseOps();
std::vector<NativeOp> GeneratorOps();
std::vector<NativeOp> IndexingOps();
std::vector<NativeOp> NormalizationOps();
std::vector<NativeOp> ProductOps();
std::vector<NativeOp> QuantizationOps();
std::vector<NativeOp> RecurrentOps();
std::vector<NativeOp> ReductionOps();
std::vector<NativeOp> RegionOps();
std::vector<NativeOp> ResizeOps();
std::vector<NativeOp> SamplingOps();
std::vector<NativeOp> ShapeOps();
std::vector<NativeOp> SignalOps();
std::vector<NativeOp> TextOps();

// Rules for dtypes.

template <DType... kDTypes>
DType Gives(const TypeSite& op, int64_t port) {
  // kInvalid stands for that of the first input, and the last entry for all further outputs.
  const std::array dtypes = {kDTypes...};
  const DType dtype = dtypes[std::min<size_t>(port, dtypes.size() - 1)];
  return dtype == DType::kInvalid ? op.input(0) : dtype;
}
inline constexpr DType kLikeInput = DType::kInvalid;

template <size_t kInput>
DType LikeInput(const TypeSite& op, int64_t /*port*/) {
  return op.input(kInput);
}

// `fallback` if the attr is absent or 0.
DType DTypeInAttr(const NodeAttrs& op, absl::string_view name, DType fallback);
template <OpName kAttr>
DType FromAttr(const TypeSite& op, int64_t /*port*/) {
  return DTypeInAttr(op, kAttr.view(), op.input(0));
}

// A list that later opsets take as an input, and earlier ones as an attr. Empty if it is absent.
Dims ListIn(const Site& op, size_t input, absl::string_view attr);
// Indices as int64, with the negative ones counted from the end.
Value FromStart(const Value& indices, int64_t size);
// Between ONNX's [batch, channels, spatial...] and the layout of the kernels.
Value ToChannelsLast(const Value& x);
Value ToChannelsFirst(const Value& x);
// Of the spatial axes of `x`, from the attrs.
WindowAxes WindowOf(const Site& op, const Value& x, const Dims& sizes);
// The sizes of `x` from the axis `first` on.
Dims DimsFrom(const Value& x, int64_t first);
// With the axes before `axis` as one, and the others as one.
Value AsMatrix(const Value& x, int64_t axis);
// Has `multiply` take vectors too, as NumPy's matmul does.
Value ProductOf(const Value& a, const Value& b,
                absl::FunctionRef<Value(const Value&, const Value&)> multiply);
// "Softmax" or "LogSoftmax".
Value SoftmaxAlong(absl::string_view op, const Value& x, int64_t axis);
// The elements of `x` at `indices` along one axis, and at their own position along the others.
Value GatherElements(const Value& x, const Value& indices, int64_t axis);

}  // namespace graphkit::lower::onnx
