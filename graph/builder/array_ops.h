// Making, reshaping, cutting and joining tensors. Each function is the TensorFlow op of its name,
// in its latest version, but for those whose name is taken: ShapeOf, RankOf, SizeOf and Arange.
#pragma once

#include <string>

#include "graphkit/graph/builder/call_op.h"

namespace graphkit {

inline Expr Arange(const Input& start, const Input& limit, const Input& step = 1) {
  return internal::ApplyTo("Range", {start, limit, step});
}
inline Expr Fill(const Input& shape, const Input& value) {
  return internal::ApplyTo("Fill", {shape, value});
}
inline Expr OnesLike(const Input& x) { return internal::Apply("OnesLike", x); }
inline Expr ZerosLike(const Input& x) { return internal::Apply("ZerosLike", x); }
inline Expr OneHot(const Input& indices, const Input& depth, const Input& on = 1.0,
                   const Input& off = 0.0, int64_t axis = -1) {
  return internal::ApplyTo("OneHot", {indices, depth, on, off}, {{"axis", axis}});
}
inline Expr PlaceholderWithDefault(const Input& value, const Shape& shape) {
  return internal::ApplyTo("PlaceholderWithDefault", {value}, {{"shape", shape}});
}

// Uniform in [0, 1); normal; and normal within two standard deviations.
struct RandomOptions {
  DType dtype = DType::kFloat32;
  int64_t seed = 0;
};
inline Expr RandomUniform(const Input& shape, const RandomOptions& options = {}) {
  return internal::ApplyTo("RandomUniform", {shape},
                           {{"dtype", options.dtype}, {"seed", options.seed}});
}
inline Expr RandomStandardNormal(const Input& shape, const RandomOptions& options = {}) {
  return internal::ApplyTo("RandomStandardNormal", {shape},
                           {{"dtype", options.dtype}, {"seed", options.seed}});
}
inline Expr TruncatedNormal(const Input& shape, const RandomOptions& options = {}) {
  return internal::ApplyTo("TruncatedNormal", {shape},
                           {{"dtype", options.dtype}, {"seed", options.seed}});
}

inline Expr RankOf(const Input& x) { return internal::Apply("Rank", x); }
inline Expr ShapeOf(const Input& x, DType dtype = DType::kInt32) {
  return internal::ApplyTo("Shape", {x}, {{"out_type", dtype}});
}
inline Expr SizeOf(const Input& x, DType dtype = DType::kInt32) {
  return internal::ApplyTo("Size", {x}, {{"out_type", dtype}});
}
inline Exprs ShapeN(const Inputs& tensors) { return internal::ApplyAll("ShapeN", tensors); }

// These keep the elements as they are.
inline Expr Identity(const Input& x) { return internal::Apply("Identity", x); }
inline Expr PreventGradient(const Input& x) { return internal::Apply("PreventGradient", x); }
inline Expr Snapshot(const Input& x) { return internal::Apply("Snapshot", x); }
inline Expr StopGradient(const Input& x) { return internal::Apply("StopGradient", x); }
inline Exprs IdentityN(const Inputs& tensors) { return internal::ApplyAll("IdentityN", tensors); }
inline Expr Bitcast(const Input& x, DType dtype) {
  return internal::ApplyTo("Bitcast", {x}, {{"type", dtype}});
}
inline Expr EnsureShape(const Input& x, const Shape& shape) {
  return internal::ApplyTo("EnsureShape", {x}, {{"shape", shape}});
}
inline Expr ExpandDims(const Input& x, const Input& axis) {
  return internal::ApplyTo("ExpandDims", {x, axis});
}
inline Expr Reshape(const Input& x, const Input& shape) {
  return internal::ApplyTo("Reshape", {x, shape});
}
inline Expr Squeeze(const Input& x, const Dims& axes = {}) {
  return internal::ApplyTo("Squeeze", {x}, {{"squeeze_dims", axes}});
}

inline Expr Reverse(const Input& x, const Input& axes) {
  return internal::ApplyTo("ReverseV2", {x, axes});
}
inline Expr ReverseSequence(const Input& x, const Input& lengths, int64_t axis,
                            int64_t batch_axis = 0) {
  return internal::ApplyTo("ReverseSequence", {x, lengths},
                           {{"seq_dim", axis}, {"batch_dim", batch_axis}});
}
inline Expr Transpose(const Input& x, const Input& order) {
  return internal::ApplyTo("Transpose", {x, order});
}
inline Expr Slice(const Input& x, const Input& begin, const Input& size) {
  return internal::ApplyTo("Slice", {x, begin, size});
}
inline Exprs Split(const Input& x, int64_t parts, const Input& axis = 0) {
  return CallMultiOp("Split", {axis, x}, {{"num_split", parts}}, x.location());
}
// One of `sizes` may be -1.
inline Exprs SplitV(const Input& x, const Dims& sizes, const Input& axis = 0) {
  return internal::ApplyAll("SplitV", {x, sizes, axis}, {{"num_split", std::ssize(sizes)}});
}
// The size of the axis must be known, or be given as `count`.
Exprs Unpack(const Input& x, int64_t axis = 0, int64_t count = -1);

// Bit i of each mask is about subscript i.
struct StridedSliceOptions {
  int64_t begin_mask = 0;
  int64_t end_mask = 0;
  int64_t ellipsis_mask = 0;
  int64_t new_axis_mask = 0;
  int64_t shrink_axis_mask = 0;
};
inline Expr StridedSlice(const Input& x, const Input& begin, const Input& end, const Input& strides,
                         const StridedSliceOptions& options = {}) {
  return internal::ApplyTo("StridedSlice", {x, begin, end, strides},
                           {{"begin_mask", options.begin_mask},
                            {"end_mask", options.end_mask},
                            {"ellipsis_mask", options.ellipsis_mask},
                            {"new_axis_mask", options.new_axis_mask},
                            {"shrink_axis_mask", options.shrink_axis_mask}});
}

inline Expr BroadcastTo(const Input& x, const Input& shape) {
  return internal::ApplyTo("BroadcastTo", {x, shape});
}
inline Expr Concat(const Inputs& parts, const Input& axis) {
  return internal::ApplyTo("ConcatV2", parts.And(axis));
}
inline Expr Pack(const Inputs& parts, int64_t axis = 0) {
  return internal::ApplyTo("Pack", parts, {{"axis", axis}});
}
inline Expr Tile(const Input& x, const Input& multiples) {
  return internal::ApplyTo("Tile", {x, multiples});
}
inline Expr Pad(const Input& x, const Input& paddings) {
  return internal::ApplyTo("Pad", {x, paddings});
}
inline Expr Pad(const Input& x, const Input& paddings, const Input& value) {
  return internal::ApplyTo("PadV2", {x, paddings, value});
}
inline Expr MirrorPad(const Input& x, const Input& paddings, const std::string& mode = "REFLECT") {
  return internal::ApplyTo("MirrorPad", {x, paddings}, {{"mode", mode}});
}
inline Expr MatrixBandPart(const Input& x, const Input& lower, const Input& upper) {
  return internal::ApplyTo("MatrixBandPart", {x, lower, upper});
}
inline Expr StringJoin(const Inputs& parts, const std::string& separator = "") {
  return internal::ApplyTo("StringJoin", parts, {{"separator", separator}});
}

inline Expr Gather(const Input& x, const Input& indices, const Input& axis = 0,
                   int64_t batch_dims = 0) {
  return internal::ApplyTo("GatherV2", {x, indices, axis}, {{"batch_dims", batch_dims}});
}
inline Expr GatherNd(const Input& x, const Input& indices) {
  return internal::ApplyTo("GatherNd", {x, indices});
}
inline Expr Where(const Input& x) { return internal::Apply("Where", x); }
inline Expr ScatterNd(const Input& indices, const Input& updates, const Input& shape) {
  return internal::ApplyTo("ScatterNd", {indices, updates, shape});
}
inline Expr TensorScatterAdd(const Input& x, const Input& indices, const Input& updates) {
  return internal::ApplyTo("TensorScatterAdd", {x, indices, updates});
}
inline Expr TensorScatterSub(const Input& x, const Input& indices, const Input& updates) {
  return internal::ApplyTo("TensorScatterSub", {x, indices, updates});
}
inline Expr TensorScatterUpdate(const Input& x, const Input& indices, const Input& updates) {
  return internal::ApplyTo("TensorScatterUpdate", {x, indices, updates});
}
inline Exprs DynamicPartition(const Input& x, const Input& partitions, int64_t count) {
  return internal::ApplyAll("DynamicPartition", {x, partitions}, {{"num_partitions", count}});
}
Expr DynamicStitch(const Inputs& indices, const Inputs& parts);
// The distinct values, where each element is among them, and then how often each occurs.
inline Exprs Unique(const Input& x) { return internal::ApplyAll("Unique", {x}); }
inline Exprs UniqueWithCounts(const Input& x) {
  return internal::ApplyAll("UniqueWithCounts", {x});
}

}  // namespace graphkit
