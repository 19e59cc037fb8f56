// Ops that compute nothing: each output is its input, perhaps under another shape.
#include <algorithm>

#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

absl::StatusOr<Shapes> InputShapes(const ShapeContext& c) {
  Shapes shapes;
  for (int i = 0; i < c.num_inputs(); ++i) shapes.push_back(c.shape(i));
  return shapes;
}

absl::StatusOr<Shapes> EnsureShapeShape(const ShapeContext& c) {
  const auto& wanted = c.attr<Shape>("shape");
  GRAPHKIT_REQUIRE(wanted.Admits(c.shape(0)), "the shape is ", c.shape(0), ", but must be ",
                   wanted);
  return SameShape(c);
}

absl::StatusOr<Shapes> ReshapeShape(const ShapeContext& c) {
  GRAPHKIT_REQUIRE(c.shape(1).rank() <= 1, "the new shape must be a vector, not ", c.shape(1));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims wanted, c.Ints(1));
  const auto mismatch = [&] {
    return Invalid("cannot reshape ", c.shape(0), " to ", FormatDims(wanted));
  };
  Dims dims = wanted;
  if (auto* open = std::ranges::find(dims, -1); open != dims.end()) {
    // With a zero on both sides, the other sizes still settle the open one.
    const bool skips_zeros = std::ranges::count(dims, 0) > 0;
    const auto product = [&](const Dims& sizes) {
      int64_t total = 1;
      for (const int64_t size : sizes) {
        if (size > 0 || (size == 0 && !skips_zeros)) total = MultiplySizes(total, size);
      }
      return total;
    };
    *open = product(c.shape(0).dims()) / product(dims);
  }
  const Shape shape(dims);
  if (!shape.Validate().ok() || shape.num_elements() != c.input(0).size()) return mismatch();
  return Shapes{shape};
}

absl::StatusOr<Shapes> SqueezeShape(const ShapeContext& c) {
  const Shape& shape = c.shape(0);
  Dims axes = c.attr<Dims>("squeeze_dims");
  for (int64_t& axis : axes) {
    GRAPHKIT_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, shape.rank()));
    GRAPHKIT_REQUIRE(shape[axis] == 1, "cannot squeeze axis ", axis, " of ", shape,
                     ": its size is not 1");
  }
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const bool squeezed = axes.empty() ? shape[axis] == 1 : std::ranges::count(axes, axis) > 0;
    if (!squeezed) dims.push_back(shape[axis]);
  }
  return Shapes{dims};
}

absl::StatusOr<Shapes> ExpandDimsShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1, c.shape(0).rank() + 1));
  return Shapes{WithNewDim(c.shape(0), axis, 1)};
}

absl::StatusOr<Shapes> BitcastShape(const ShapeContext& c) {
  const Shape& shape = c.shape(0);
  const int64_t from = SizeOf(c.dtype(0));
  const int64_t to = SizeOf(c.attr<DType>("type"));
  if (from == to) return Shapes{shape};
  if (from > to) return Shapes{WithNewDim(shape, shape.rank(), from / to)};
  GRAPHKIT_REQUIRE(shape.rank() > 0 && shape[-1] == to / from, "to become ", c.attr<DType>("type"),
                   ", the last size of ", c.input(0).spec(), " must be ", to / from);
  return Shapes{WithoutDim(shape, shape.rank() - 1)};
}

}  // namespace

std::vector<Op> ViewOps() {
  return {
      {.name = "Bitcast", .shape = BitcastShape},
      {.name = "EnsureShape", .shape = EnsureShapeShape},
      {.name = "ExpandDims", .shape = ExpandDimsShape},
      {.name = "Identity", .shape = InputShapes},
      {.name = "IdentityN", .shape = InputShapes},
      {.name = "NoOp", .shape = InputShapes},
      {.name = "PlaceholderWithDefault", .shape = InputShapes},
      {.name = "PreventGradient", .shape = InputShapes},
      {.name = "Reshape", .shape = ReshapeShape},
      {.name = "Snapshot", .shape = InputShapes},
      {.name = "Squeeze", .shape = SqueezeShape},
      {.name = "StopGradient", .shape = InputShapes},
  };
}

}  // namespace graphkit
