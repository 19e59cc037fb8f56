// Ops that compute nothing: each output is its input, perhaps under another shape.
#include <algorithm>

#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

absl::StatusOr<Shapes> EnsureShapeShape(const ShapeContext& c) {
  const auto& wanted = c.attr<Shape>("shape");
  const std::optional<Shape> merged = MergeShapes(wanted, c.shape(0));
  GRAPHKIT_REQUIRE(merged, "the shape is ", c.shape(0), ", but must be ", wanted);
  return Shapes{*merged};
}

// Of the known sizes.
int64_t Product(const Dims& sizes, bool skips_zeros) {
  int64_t total = 1;
  for (const int64_t size : sizes) {
    if (size > 0 || (size == 0 && !skips_zeros)) total = MultiplySizes(total, size);
  }
  return total;
}

absl::StatusOr<Shapes> ReshapeShape(const ShapeContext& c) {
  const Shape& from = c.shape(0);
  GRAPHKIT_ASSIGN_OR_RETURN(const MaybeInts wanted, c.PartialInts(1, "the new shape"));
  const auto mismatch = [&] {
    return Invalid("cannot reshape ", from, " to ", FormatInts(wanted));
  };
  Dims dims;
  for (const std::optional<int64_t> size : wanted) dims.push_back(size.value_or(kUnknownDim));
  if (std::ranges::count(wanted, -1) > 1 || !Shape(dims).ValidateKnownPart().ok())
    return mismatch();
  if (!from.IsKnown() || std::ranges::count(dims, kUnknownDim) > 1) return Shapes{dims};

  if (auto* open = std::ranges::find(dims, kUnknownDim); open != dims.end()) {
    // With a zero on both sides, the other sizes still settle a -1.
    const bool has_zero = std::ranges::count(dims, 0) > 0;
    if (has_zero && !wanted[open - dims.begin()]) return Shapes{dims};
    *open = Product(from.dims(), has_zero) / Product(dims, has_zero);
  }
  if (Product(dims, false) != from.num_elements()) return mismatch();
  return Shapes{dims};
}

absl::StatusOr<Shapes> SqueezeShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, c.Ranked(0));
  Dims axes = c.attr<Dims>("squeeze_dims");
  if (axes.empty() && !shape.IsKnown()) return NotYetKnown();
  for (int64_t& axis : axes) {
    GRAPHKIT_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, shape.rank()));
    GRAPHKIT_REQUIRE(Compatible(shape[axis], 1), "cannot squeeze axis ", axis, " of ", shape,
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
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, c.Ranked(0));
  if (!c.has_value(1)) return Shapes{Shape::UnknownDims(shape.rank() + 1)};
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(1, shape.rank() + 1));
  return Shapes{WithNewDim(shape, axis, 1)};
}

absl::StatusOr<Shapes> BitcastShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, c.Ranked(0));
  const int64_t from = SizeOf(c.dtype(0));
  const int64_t to = SizeOf(c.attr<DType>("type"));
  if (from == to) return Shapes{shape};
  if (from > to) return Shapes{WithNewDim(shape, shape.rank(), from / to)};
  GRAPHKIT_REQUIRE(shape.rank() > 0 && Compatible(shape[-1], to / from), "to become ",
                   c.attr<DType>("type"), ", the last size of ", c.input(0).spec(), " must be ",
                   to / from);
  return Shapes{WithoutDim(shape, shape.rank() - 1)};
}

absl::StatusOr<Shapes> NoShapes(const ShapeContext& /*c*/) { return Shapes{}; }

}  // namespace

std::vector<Op> ViewOps() {
  return {
      {.name = "Bitcast", .shape = BitcastShape},
      ViewOp("DeepCopy"),
      ViewOp("EnsureShape", EnsureShapeShape),
      ViewOp("ExpandDims", ExpandDimsShape),
      ViewOp("GuaranteeConst"),
      With(ViewOp("Identity"), LayoutRule::kBroadcast),
      ViewOp("IdentityN"),
      {.name = "NoOp", .shape = InputShapes},
      ViewOp("PlaceholderWithDefault"),
      ViewOp("PreventGradient"),
      // Nothing is printed, since a model has no say in what reaches the terminal.
      ViewOp("Print", SameShape),
      {.name = "PrintV2", .shape = NoShapes},
      ViewOp("RefIdentity"),
      With(ViewOp("Reshape", ReshapeShape), OpKind::kReshape),
      With(ViewOp("Snapshot"), LayoutRule::kBroadcast),
      ViewOp("Squeeze", SqueezeShape),
      With(ViewOp("StopGradient"), LayoutRule::kBroadcast),
  };
}

}  // namespace graphkit
