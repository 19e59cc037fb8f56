#include "graphkit/graph/ops/core/rules.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

namespace graphkit {

absl::Status NotYetKnown() { return absl::UnavailableError("this is not known until run time"); }

absl::StatusOr<Shapes> ScalarShape(const ShapeContext& /*c*/) {
  // Moving a Shapes(1) into the result would set off a false alarm in GCC.
  absl::StatusOr<Shapes> shapes = Shapes();
  shapes->emplace_back();
  return shapes;
}

absl::StatusOr<Shapes> InputShapes(const ShapeContext& c) {
  Shapes shapes;
  for (int i = 0; i < c.num_inputs(); ++i) shapes.push_back(c.shape(i));
  return shapes;
}

absl::StatusOr<Shape> WithRank(const Shape& shape, int rank, absl::string_view what) {
  if (!shape.has_rank()) return Shape::UnknownDims(rank);
  GRAPHKIT_REQUIRE(shape.rank() == rank, what, " must have rank ", rank, ", not shape ", shape);
  return shape;
}

absl::StatusOr<Shape> SharedShape(const ShapeContext& c, int first, int count) {
  Shape shape = c.shape(first);
  for (int i = first + 1; i < first + count; ++i) {
    std::optional<Shape> merged = MergeShapes(shape, c.shape(i));
    GRAPHKIT_REQUIRE(merged, "the shapes ", shape, " and ", c.shape(i), " differ");
    shape = *std::move(merged);
  }
  return shape;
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

Shape SubShape(const Shape& shape, int64_t begin, std::optional<int64_t> end) {
  if (!shape.has_rank()) return shape;
  return Dims(shape.dims().begin() + begin, shape.dims().begin() + end.value_or(shape.rank()));
}

Shape JoinShapes(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::UnknownRank();
  Dims dims = a.dims();
  dims.insert(dims.end(), b.dims().begin(), b.dims().end());
  return dims;
}

std::string FormatInts(const MaybeInts& values) {
  const auto append = [](std::string* out, std::optional<int64_t> value) {
    *out += value ? std::to_string(*value) : "?";
  };
  return Cat("[", absl::StrJoin(values, ",", append), "]");
}

Tensor AroundAxis(const Tensor& tensor, int64_t axis) {
  const Shape& shape = tensor.shape();
  return tensor.Reshape(
      {shape.num_elements(0, axis), shape[axis], shape.num_elements(axis + 1, shape.rank())});
}

Tensor AsRows(const Tensor& tensor, int64_t axes) {
  const Shape& shape = tensor.shape();
  return tensor.Reshape({shape.num_elements(0, axes), shape.num_elements(axes, shape.rank())});
}

bool IsChannelsFirst(const Attrs& attrs) {
  const auto* format = attrs.Find<std::string>("data_format");
  return format != nullptr && absl::StartsWith(*format, "NC");
}

absl::StatusOr<Kernel> KernelOf(absl::StatusOr<Routine> routine, int a, int b) {
  GRAPHKIT_RETURN_IF_ERROR(routine.status());
  const auto run = [a, b, run = std::move(routine->run)](const KernelContext& c) {
    return run(c.input(a), c.input(b), c.output(), c.scratch());
  };
  return Kernel{
      .run = run, .implementation = std::move(routine->implementation), .flops = routine->flops};
}

}  // namespace graphkit
