// Ops that build a larger tensor from their inputs.
#include "graphkit/graph/ops/from_views.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

// Concat has its axis first, and ConcatV2 last.
template <bool kAxisFirst>
absl::StatusOr<int64_t> ConcatAxis(const ShapeContext& c) {
  return kAxisFirst ? c.Axis(0, c.shape(1).rank()) : c.Axis(c.num_inputs() - 1, c.shape(0).rank());
}

template <bool kAxisFirst>
absl::StatusOr<Shapes> ConcatShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ConcatAxis<kAxisFirst>(c));
  const Shape& first = c.shape(kAxisFirst);
  int64_t total = 0;
  for (int i = kAxisFirst; i < c.num_inputs() - !kAxisFirst; ++i) {
    const Shape& part = c.shape(i);
    GRAPHKIT_REQUIRE(part.rank() == first.rank() && WithDim(part, axis, first[axis]) == first,
                     "cannot join ", first, " and ", part, " along axis ", axis);
    total = AddSizes(total, part[axis]);
  }
  return Shapes{WithDim(first, axis, total)};
}

template <bool kAxisFirst>
absl::Status ConcatCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ConcatAxis<kAxisFirst>(c));
  int64_t start = 0;
  for (int i = kAxisFirst; i < c.num_inputs() - !kAxisFirst; ++i) {
    Copy(c.input(i), c.output().Slice(axis, start, c.shape(i)[axis]));
    start += c.shape(i)[axis];
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> PackAxis(const ShapeContext& c) {
  return ResolveAxis(c.attr<int64_t>("axis"), c.shape(0).rank() + 1);
}

absl::StatusOr<Shapes> PackShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, PackAxis(c));
  for (int i = 1; i < c.num_inputs(); ++i) {
    GRAPHKIT_REQUIRE(c.shape(i) == c.shape(0), "cannot stack ", c.shape(0), " and ", c.shape(i));
  }
  return Shapes{WithNewDim(c.shape(0), axis, c.num_inputs())};
}

absl::Status PackCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, PackAxis(c));
  for (int i = 0; i < c.num_inputs(); ++i) {
    Copy(c.input(i).Reshape(WithNewDim(c.shape(i), axis, 1)), c.output().Slice(axis, i, 1));
  }
  return absl::OkStatus();
}

absl::StatusOr<Views> BroadcastTo(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape shape, c.IntVector(1, "the shape"));
  GRAPHKIT_RETURN_IF_ERROR(shape.Validate());
  const absl::StatusOr<Shape> both = BroadcastShapes(c.shape(0), shape);
  GRAPHKIT_REQUIRE(both.ok() && *both == shape, "cannot broadcast ", c.shape(0), " to ", shape);
  return Views{{c.input(0).BroadcastTo(shape)}};
}

// A broadcast along a new axis before each of the input's.
absl::StatusOr<Views> Tile(const ShapeContext& c) {
  const Tensor& x = c.input(0);
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims multiples, c.IntVector(1, "the multiples"));
  GRAPHKIT_REQUIRE(std::ssize(multiples) == x.rank() && Shape(multiples).IsKnown(), "cannot tile ",
                   x.shape(), " by ", FormatDims(multiples));
  Dims once;
  Dims repeated;
  Dims dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    once.insert(once.end(), {1, x.dim(axis)});
    repeated.insert(repeated.end(), {x.dim(axis) == 0 ? 1 : multiples[axis], x.dim(axis)});
    dims.push_back(MultiplySizes(multiples[axis], x.dim(axis)));
  }
  return Views{{x.Reshape(once).BroadcastTo(repeated), dims}};
}

absl::StatusOr<Shapes> PadShape(const ShapeContext& c) {
  const Shape& shape = c.shape(0);
  const Shape expected = {shape.rank(), 2};
  GRAPHKIT_REQUIRE(c.shape(1) == expected, "the paddings must have shape ", expected, ", not ",
                   c.shape(1));
  if (c.num_inputs() > 2) GRAPHKIT_RETURN_IF_ERROR(ExpectRank(c.shape(2), 0, "the padding value"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims pads, c.Ints(1));
  GRAPHKIT_REQUIRE(Shape(pads).IsKnown(), "the paddings ", FormatDims(pads),
                   " must not be negative");
  Dims dims = shape.dims();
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
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims pads, c.Ints(1));
  for (int64_t i = 0; i < std::ssize(pads); ++i) {
    GRAPHKIT_REQUIRE(pads[i] == 0 || pads[i] <= c.shape(0)[i / 2] - MirrorOffset(c), "axis ", i / 2,
                     " of ", c.shape(0), " is too short to mirror ", Plural(pads[i], "element"));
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
      FromViews<BroadcastTo>("BroadcastTo"),
      {.name = "Concat", .shape = ConcatShape<true>, .cpu = ConcatCpu<true>},
      {.name = "ConcatV2", .shape = ConcatShape<false>, .cpu = ConcatCpu<false>},
      {.name = "MirrorPad", .shape = MirrorPadShape, .cpu = MirrorPadCpu},
      {.name = "Pack", .shape = PackShape, .cpu = PackCpu},
      {.name = "Pad", .shape = PadShape, .cpu = PadCpu},
      {.name = "PadV2", .shape = PadShape, .cpu = PadCpu},
      FromViews<Tile>("Tile"),
  };
}

}  // namespace graphkit
