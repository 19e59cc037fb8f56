// Ops that build a larger tensor from their inputs.
#include <algorithm>
#include <optional>

#include "absl/functional/function_ref.h"
#include "graphkit/graph/ops/core/composite.h"
#include "graphkit/graph/ops/core/families.h"

namespace graphkit {
namespace {

// Concat has its axis first, and ConcatV2 last.
template <bool kAxisFirst>
absl::StatusOr<int64_t> ConcatAxis(const ShapeContext& c, int rank) {
  return c.Axis(kAxisFirst ? 0 : c.num_inputs() - 1, rank);
}

template <bool kAxisFirst>
absl::StatusOr<Shapes> ConcatShape(const ShapeContext& c) {
  const TensorRefs parts = c.inputs().subspan(kAxisFirst, c.num_inputs() - 1);
  const auto* ranked =
      std::ranges::find_if(parts, [](auto* part) { return part->shape().has_rank(); });
  if (ranked == parts.end()) return NotYetKnown();
  const Shape& first = (*ranked)->shape();
  const absl::StatusOr<int64_t> axis = ConcatAxis<kAxisFirst>(c, first.rank());
  if (absl::IsUnavailable(axis.status())) return Shapes{Shape::UnknownDims(first.rank())};
  GRAPHKIT_RETURN_IF_ERROR(axis.status());

  Shape others = WithDim(first, *axis, kUnknownDim);
  int64_t total = 0;
  for (const Tensor* part : parts) {
    const std::optional<Shape> merged = MergeShapes(others, part->shape());
    GRAPHKIT_REQUIRE(merged, "cannot join ", first, " and ", part->shape(), " along axis ", *axis);
    total = AddSizes(total, (*merged)[*axis]);
    others = WithDim(*merged, *axis, kUnknownDim);
  }
  return Shapes{WithDim(others, *axis, total)};
}

template <bool kAxisFirst>
absl::Status ConcatCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ConcatAxis<kAxisFirst>(c, c.output().rank()));
  int64_t start = 0;
  for (int i = kAxisFirst; i < c.num_inputs() - !kAxisFirst; ++i) {
    Copy(c.input(i), c.output().Slice(axis, start, c.shape(i)[axis]));
    start += c.shape(i)[axis];
  }
  return absl::OkStatus();
}

absl::Status ExpandParallelConcat(Expansion& e) {
  std::vector<Term> rows = e.inputs();
  rows.push_back(e.Int(0));
  const Term all = e.num_inputs() == 1 ? rows[0] : e.Add("ConcatV2", rows);
  return e.Return({e.Add("EnsureShape", {all}, e.attrs())});
}

absl::StatusOr<Shapes> PackShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape each, SharedShape(c, 0, c.num_inputs()));
  if (!each.has_rank()) return NotYetKnown();
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis,
                            ResolveAxis(c.attr<int64_t>("axis"), each.rank() + 1));
  return Shapes{WithNewDim(each, axis, c.num_inputs())};
}

absl::Status PackCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis,
                            ResolveAxis(c.attr<int64_t>("axis"), c.output().rank()));
  for (int i = 0; i < c.num_inputs(); ++i) {
    Copy(c.input(i).Reshape(WithNewDim(c.shape(i), axis, 1)), c.output().Slice(axis, i, 1));
  }
  return absl::OkStatus();
}

absl::StatusOr<Shapes> BroadcastToShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape wanted, c.ShapeValue(1, "the shape"));
  GRAPHKIT_RETURN_IF_ERROR(wanted.ValidateKnownPart());
  const absl::StatusOr<Shape> both = BroadcastShapes(c.shape(0), wanted);
  const std::optional<Shape> merged = both.ok() ? MergeShapes(*both, wanted) : std::nullopt;
  GRAPHKIT_REQUIRE(merged, "cannot broadcast ", c.shape(0), " to ", wanted);
  return Shapes{*merged};
}

absl::Status BroadcastToCpu(const KernelContext& c) {
  Copy(c.input(0), c.output());
  return absl::OkStatus();
}

absl::StatusOr<Shapes> TileShape(const ShapeContext& c) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(1, 1, "the multiples").status());
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape multiples, c.ShapeValue(1, "the multiples"));
  const Shape& x = c.shape(0);
  if (!x.has_rank() && !multiples.has_rank()) return NotYetKnown();
  if (!x.has_rank() || !multiples.has_rank())
    return Shapes{Shape::UnknownDims(x.rank() + multiples.rank())};
  GRAPHKIT_REQUIRE(multiples.rank() == x.rank(), "cannot tile ", x, " by ", multiples);
  Dims dims(x.rank());
  std::ranges::transform(x.dims(), multiples.dims(), dims.begin(), MultiplySizes);
  return Shapes{dims};
}

// A broadcast along a new axis before each of the input's.
absl::Status TileCpu(const KernelContext& c) {
  if (c.output().size() == 0) return absl::OkStatus();
  Dims once;
  Dims repeated;
  for (int axis = 0; axis < c.output().rank(); ++axis) {
    const int64_t size = c.shape(0)[axis];
    once.insert(once.end(), {1, size});
    repeated.insert(repeated.end(), {c.output().dim(axis) / size, size});
  }
  Copy(c.input(0).Reshape(once), c.output().Reshape(repeated));
  return absl::OkStatus();
}

absl::StatusOr<Shapes> PadShape(const ShapeContext& c) {
  const Shape expected = {c.shape(0).has_rank() ? c.shape(0).rank() : kUnknownDim, 2};
  const std::optional<Shape> pairs = MergeShapes(c.shape(1), expected);
  GRAPHKIT_REQUIRE(pairs, "the paddings must have shape ", expected, ", not ", c.shape(1));
  if (c.num_inputs() > 2) GRAPHKIT_RETURN_IF_ERROR(c.WithRank(2, 0, "the padding value").status());
  if (!pairs->IsKnown() || (*pairs)[0] > Shape::kMaxRank) return NotYetKnown();
  if (!c.shape(0).has_rank() || !c.has_value(1)) return Shapes{Shape::UnknownDims((*pairs)[0])};
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims pads, c.Ints(1));
  GRAPHKIT_REQUIRE(Shape(pads).IsKnown(), "the paddings ", FormatDims(pads),
                   " must not be negative");
  Dims dims = c.shape(0).dims();
  for (size_t i = 0; i < pads.size(); ++i) dims[i / 2] = AddSizes(dims[i / 2], pads[i]);
  return Shapes{dims};
}

// Copies the input to the middle of the output, then calls fill(region, axis, before, size, after)
// for each axis. The region is whole along that axis and the later ones, which are done already.
absl::Status PadWith(const KernelContext& c,
                     absl::FunctionRef<void(const Tensor&, int, int64_t, int64_t, int64_t)> fill) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims pads, c.Ints(1));
  const Shape& shape = c.shape(0);
  absl::InlinedVector<Tensor, 6> regions = {c.output()};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    regions.push_back(regions.back().Slice(axis, pads[2L * axis], shape[axis]));
  }
  Copy(c.input(0), regions.back());
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    fill(regions[axis], axis, pads[2L * axis], shape[axis], pads[2L * axis + 1]);
  }
  return absl::OkStatus();
}

absl::Status PadCpu(const KernelContext& c) {
  return PadWith(c,
                 [&](const Tensor& region, int axis, int64_t before, int64_t size, int64_t after) {
                   for (const Tensor& border :
                        {region.Slice(axis, 0, before), region.Slice(axis, before + size, after)}) {
                     c.num_inputs() > 2 ? Copy(c.input(2), border) : FillWithZeros(border);
                   }
                 });
}

// REFLECT does not repeat the edge, and SYMMETRIC does.
int64_t MirrorOffset(const ShapeContext& c) { return c.attr<std::string>("mode") == "REFLECT"; }

absl::StatusOr<Shapes> MirrorPadShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Shapes shapes, PadShape(c));
  if (!c.shape(0).has_rank() || !c.has_value(1)) return shapes;
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims pads, c.Ints(1));
  for (int64_t i = 0; i < std::ssize(pads); ++i) {
    GRAPHKIT_REQUIRE(pads[i] == 0 || Reaches(c.shape(0)[i / 2], AddSizes(pads[i], MirrorOffset(c))),
                     "axis ", i / 2, " of ", c.shape(0), " is too short to mirror ",
                     Plural(pads[i], "element"));
  }
  return shapes;
}

absl::Status MirrorPadCpu(const KernelContext& c) {
  const int64_t offset = MirrorOffset(c);
  return PadWith(c, [&](const Tensor& region, int axis, int64_t before, int64_t size,
                        int64_t after) {
    Copy(region.Slice(axis, 2 * before - 1 + offset, before, -1), region.Slice(axis, 0, before));
    Copy(region.Slice(axis, before + size - 1 - offset, after, -1),
         region.Slice(axis, before + size, after));
  });
}

}  // namespace

std::vector<Op> JoinOps() {
  return {
      Copying("BroadcastTo", BroadcastToShape, BroadcastToCpu, {1}),
      Copying("Concat", ConcatShape<true>, ConcatCpu<true>, {0}),
      With(Copying("ConcatV2", ConcatShape<false>, ConcatCpu<false>, {-1}), LayoutRule::kAlongAxis),
      With(Copying("MirrorPad", MirrorPadShape, MirrorPadCpu, {1}), LayoutRule::kPerAxis),
      Copying("Pack", PackShape, PackCpu),
      With(Copying("Pad", PadShape, PadCpu, {1}), OpKind::kZeroPad, LayoutRule::kPerAxis),
      With(Copying("PadV2", PadShape, PadCpu, {1}), LayoutRule::kPerAxis),
      Composite<ExpandParallelConcat>("ParallelConcat"),
      With(Copying("Tile", TileShape, TileCpu, {1}), LayoutRule::kPerAxis),
  };
}

}  // namespace graphkit
