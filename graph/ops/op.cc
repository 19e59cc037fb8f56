#include "graphkit/graph/ops/op.h"

#include "absl/strings/match.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {

absl::StatusOr<Tensor> ShapeContext::Value(int i) const {
  if (!input(i).has_data()) return absl::UnavailableError("a value is not known until run time");
  return input(i).Contiguous();
}

absl::StatusOr<Dims> ShapeContext::Ints(int i) const {
  GRAPHKIT_REQUIRE(IsInteger(dtype(i)), "input ", i, " must hold integers, not ", dtype(i));
  GRAPHKIT_ASSIGN_OR_RETURN(const Tensor value, Value(i));
  return ToInts(value);
}

absl::StatusOr<Dims> ShapeContext::IntVector(int i, absl::string_view what) const {
  GRAPHKIT_RETURN_IF_ERROR(ExpectRank(shape(i), 1, what));
  return Ints(i);
}

absl::StatusOr<int64_t> ShapeContext::IntScalar(int i, absl::string_view what) const {
  // Old graphs often hold a vector of one where a scalar is meant.
  GRAPHKIT_REQUIRE(input(i).size() == 1 && shape(i).rank() <= 1, what, " must be a scalar, not ",
                   shape(i));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims values, Ints(i));
  return values[0];
}

absl::StatusOr<int64_t> ShapeContext::Axis(int i, int64_t rank) const {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, IntScalar(i, "the axis"));
  return ResolveAxis(axis, rank);
}

absl::StatusOr<Kernel> KernelOf(absl::StatusOr<cpu::Routine> routine, int a, int b) {
  GRAPHKIT_RETURN_IF_ERROR(routine.status());
  const auto run = [a, b, run = std::move(routine->run)](const KernelContext& c) {
    return run(c.input(a), c.input(b), c.output(), c.scratch());
  };
  return Kernel{.run = run, .implementation = std::move(routine->implementation)};
}

absl::StatusOr<Shapes> SameShape(const ShapeContext& c) { return Shapes{c.shape(0)}; }

absl::StatusOr<Shapes> BroadcastShape(const ShapeContext& c) {
  Shape shape = c.shape(0);
  for (int i = 1; i < c.num_inputs(); ++i) {
    GRAPHKIT_ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, c.shape(i)));
  }
  return Shapes{std::move(shape)};
}

absl::StatusOr<int64_t> ResolveAxis(int64_t axis, int64_t rank) {
  GRAPHKIT_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return axis < 0 ? axis + rank : axis;
}

absl::Status ExpectRank(const Shape& shape, int rank, absl::string_view what) {
  GRAPHKIT_REQUIRE(shape.rank() == rank, what, " must have rank ", rank, ", not shape ", shape);
  return absl::OkStatus();
}

Shape WithDim(const Shape& shape, int64_t axis, int64_t size) {
  Dims dims = shape.dims();
  dims[axis] = size;
  return dims;
}

Shape WithoutDim(const Shape& shape, int64_t axis) {
  Dims dims = shape.dims();
  dims.erase(dims.begin() + axis);
  return dims;
}

Shape WithNewDim(const Shape& shape, int64_t axis, int64_t size) {
  Dims dims = shape.dims();
  dims.insert(dims.begin() + axis, size);
  return dims;
}

Tensor AroundAxis(const Tensor& tensor, int64_t axis) {
  const Shape& shape = tensor.shape();
  return tensor.Reshape(
      {shape.num_elements(0, axis), shape[axis], shape.num_elements(axis + 1, shape.rank())});
}

bool IsChannelsFirst(const Attrs& attrs) {
  const auto* format = attrs.Find<std::string>("data_format");
  return format != nullptr && absl::StartsWith(*format, "NC");
}

}  // namespace graphkit
