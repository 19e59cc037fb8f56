#include "graphkit/graph/lower/onnx/ops.h"

#include "graphkit/graph/formats/onnx/frontend.h"

namespace graphkit::lower::onnx {

DType DTypeInAttr(const NodeAttrs& op, absl::string_view name, DType fallback) {
  return op.Int(name, 0) != 0 ? graphkit::onnx::DTypeOf(op.Int(name)) : fallback;
}

Dims ListIn(const Site& op, size_t input, absl::string_view attr) {
  return op.optional(input) ? op.input(input).Ints() : op.Ints(attr);
}

Value FromStart(const Value& indices, int64_t size) {
  const Value wide = Cast(indices, DType::kInt64);
  return Where(With("Less", wide, 0), wide + Index(size), wide);
}

Value ToChannelsLast(const Value& x) { return MoveAxis(x, 1, -1); }

Value ToChannelsFirst(const Value& x) {
  if (x.rank() <= 2) return x;
  Dims order = AxesUpTo(x.rank() - 1);
  order.insert(order.begin() + 1, x.rank() - 1);
  return Apply("Transpose", {x, IntList(order)}, {{kRestoresLayout, true}});
}

Dims DimsFrom(const Value& x, int64_t first) {
  Ensure(first <= x.rank(), "the input must have rank ", first, " or more, but is ", x.shape());
  return {x.dims().begin() + first, x.dims().end()};
}

Value AsMatrix(const Value& x, int64_t axis) {
  const int64_t split = axis == x.rank() ? axis : x.Axis(axis);
  return Reshape(x, {x.shape().num_elements(0, split), x.shape().num_elements(split, x.rank())});
}

}  // namespace graphkit::lower::onnx
