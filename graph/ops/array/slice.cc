// Ops that copy out parts of a tensor.
#include <algorithm>
#include <bit>
#include <optional>

#include "graphkit/graph/ops/core/families.h"
#include "graphkit/kernels/tensor/cast.h"

namespace graphkit {
namespace {

// The positions that are taken along one axis.
struct Run {
  int64_t start = 0;
  int64_t count = kUnknownDim;
  int64_t step = 1;
};

struct Selection {
  Tensor In(Tensor x) const {
    for (int axis = 0; const Run& run : runs) x = x.Slice(axis++, run.start, run.count, run.step);
    return x;
  }

  absl::InlinedVector<Run, 6> runs;  // One for each axis of the input.
  Dims dims;                         // The output's.
};

// One function gives both the shape rule and the kernel.
template <absl::StatusOr<Selection> (*kSelect)(const ShapeContext&)>
Op Selecting(absl::string_view name) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    GRAPHKIT_ASSIGN_OR_RETURN(Selection selection, kSelect(c));
    return Shapes{std::move(selection.dims)};
  };
  const auto cpu = [](const KernelContext& c) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Selection selection, kSelect(c));
    const Tensor part = selection.In(c.input(0));
    Copy(part, c.output().Reshape(part.shape()));
    return absl::OkStatus();
  };
  return Copying(name, shape, cpu, {1, 2, 3});
}

// The same for an op that replaces the selection by input `kUpdate`, which broadcasts.
template <absl::StatusOr<Selection> (*kSelect)(const ShapeContext&), int kUpdate>
Op Replacing(absl::string_view name, std::initializer_list<int> host_inputs) {
  const auto shape = [](const ShapeContext& c) -> absl::StatusOr<Shapes> {
    const absl::StatusOr<Selection> selection = kSelect(c);
    if (absl::IsUnavailable(selection.status())) return SameShape(c);
    GRAPHKIT_RETURN_IF_ERROR(selection.status());
    const Shape part(selection->dims);
    const absl::StatusOr<Shape> both = BroadcastShapes(part, c.shape(kUpdate));
    GRAPHKIT_REQUIRE(both.ok() && Compatible(*both, part), "a value of shape ", c.shape(kUpdate),
                     " does not suit a slice of shape ", part);
    return SameShape(c);
  };
  const auto cpu = [](const KernelContext& c) -> absl::Status {
    GRAPHKIT_ASSIGN_OR_RETURN(const Selection selection, kSelect(c));
    GRAPHKIT_ASSIGN_OR_RETURN(const Tensor update,
                              c.scratch().Contiguous(c.input(kUpdate).BroadcastTo(selection.dims)));
    Copy(c.input(0), c.output());
    const Tensor part = selection.In(c.output());
    Copy(update.Reshape(part.shape()), part);
    return absl::OkStatus();
  };
  return Copying(name, shape, cpu, host_inputs);
}

absl::StatusOr<MaybeInts> Subscripts(const ShapeContext& c, int i, absl::string_view what) {
  GRAPHKIT_RETURN_IF_ERROR(c.WithRank(i, 1, what).status());
  return c.PartialInts(i, what);
}

absl::StatusOr<Selection> SelectBox(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MaybeInts begin, Subscripts(c, 1, "begin"));
  GRAPHKIT_ASSIGN_OR_RETURN(const MaybeInts size, Subscripts(c, 2, "size"));
  const auto mismatch = [&] {
    return Invalid("cannot take ", FormatInts(size), " at ", FormatInts(begin), " from ",
                   c.shape(0));
  };
  const std::optional<Shape> x = MergeShapes(c.shape(0), Shape::UnknownDims(std::ssize(begin)));
  if (!x || size.size() != begin.size()) return mismatch();
  Selection selection;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const int64_t start = begin[axis].value_or(0);
    int64_t count = size[axis].value_or(kUnknownDim);
    if (start < 0 || count < -1 ||
        !Reaches((*x)[axis], AddSizes(start, std::max<int64_t>(count, 0))))
      return mismatch();
    if (size[axis] == -1 && begin[axis] && (*x)[axis] != kUnknownDim) count = (*x)[axis] - start;
    selection.runs.push_back({.start = start, .count = count});
    selection.dims.push_back(count);
  }
  return selection;
}

// XLA moves a box that would stick out back inside. The start is input `i`.
absl::StatusOr<Selection> SelectClamped(const ShapeContext& c, int i, const Shape& size) {
  if (!size.has_rank()) return NotYetKnown();
  const std::optional<Shape> x = MergeShapes(c.shape(0), Shape::UnknownDims(size.rank()));
  bool fits = x && Compatible(c.shape(i), {size.rank()});
  for (int axis = 0; fits && axis < size.rank(); ++axis) fits = Reaches((*x)[axis], size[axis]);
  GRAPHKIT_REQUIRE(fits, "a box of shape ", size, " at indices of shape ", c.shape(i),
                   " does not fit in ", c.shape(0));
  Selection selection = {.dims = size.dims()};
  // The shapes do not depend on the start, so only the kernel looks for it.
  if (!c.input(i).has_data() || !x->IsKnown() || !size.IsKnown()) return selection;
  for (int axis = 0; const int64_t start : ToInts(c.input(i))) {
    selection.runs.push_back(
        {.start = std::clamp<int64_t>(start, 0, (*x)[axis] - size[axis]), .count = size[axis]});
    ++axis;
  }
  return selection;
}

absl::StatusOr<Selection> SelectForXlaSlice(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape size, c.ShapeValue(2, "the size"));
  return SelectClamped(c, 1, size);
}

absl::StatusOr<Selection> SelectForXlaUpdate(const ShapeContext& c) {
  return SelectClamped(c, 2, c.shape(1));
}

// As Python resolves begin:end:step, where a missing bound is the end of the axis.
Run ResolveRange(int64_t size, std::optional<int64_t> begin, std::optional<int64_t> end,
                 int64_t step) {
  const bool forward = step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = forward ? size : size - 1;
  const auto resolve = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t first = begin ? resolve(*begin) : forward ? low : high;
  const int64_t stop = end ? resolve(*end) : forward ? high : low;
  const int64_t span = forward ? stop - first : first - stop;
  return {.start = first, .count = span <= 0 ? 0 : 1 + std::abs((span - 1) / step), .step = step};
}

absl::StatusOr<Selection> SelectStrided(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const MaybeInts begin, Subscripts(c, 1, "begin"));
  GRAPHKIT_ASSIGN_OR_RETURN(const MaybeInts end, Subscripts(c, 2, "end"));
  GRAPHKIT_ASSIGN_OR_RETURN(const MaybeInts steps, Subscripts(c, 3, "strides"));
  const int count = static_cast<int>(begin.size());
  GRAPHKIT_REQUIRE(begin.size() == end.size() && begin.size() == steps.size() && count < 32,
                   "begin, end and strides must have one length, below 32");
  const auto mask = [&](absl::string_view name) {
    return static_cast<uint32_t>(c.attr<int64_t>(name)) & ((1U << count) - 1);
  };
  const uint32_t ellipses = mask("ellipsis_mask");
  const uint32_t new_axes = mask("new_axis_mask") & ~ellipses;
  GRAPHKIT_REQUIRE(std::popcount(ellipses) <= 1, "there is more than one ellipsis");
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  const int untouched = x.rank() - (count - std::popcount(ellipses | new_axes));
  GRAPHKIT_REQUIRE(untouched >= 0, "too many subscripts for shape ", x);

  Selection selection;
  const auto next_axis = [&] { return std::ssize(selection.runs); };
  const auto keep = [&](const Run& run) {
    selection.runs.push_back(run);
    selection.dims.push_back(run.count);
  };
  for (int i = 0; i < count; ++i) {
    const auto has = [i](uint32_t bits) { return (bits >> i & 1) != 0; };
    if (has(ellipses)) {
      for (int k = 0; k < untouched; ++k) keep({.count = x[next_axis()]});
    } else if (has(new_axes)) {
      selection.dims.push_back(1);
    } else if (const int64_t size = x[next_axis()]; has(mask("shrink_axis_mask"))) {
      const int64_t index = begin[i].value_or(0);
      GRAPHKIT_REQUIRE(steps[i].value_or(1) > 0, "a single index needs a positive stride");
      GRAPHKIT_REQUIRE(size == kUnknownDim || (index >= -size && index < size), "index ", index,
                       " is out of range for axis ", next_axis(), " of ", x);
      selection.runs.push_back({.start = index < 0 ? index + size : index, .count = 1});
    } else {
      GRAPHKIT_REQUIRE(steps[i] != 0, "stride ", i, " is 0");
      const bool from_start = has(mask("begin_mask"));
      const bool to_end = has(mask("end_mask"));
      const bool known =
          size != kUnknownDim && steps[i] && (from_start || begin[i]) && (to_end || end[i]);
      keep(known ? ResolveRange(size, from_start ? std::nullopt : begin[i],
                                to_end ? std::nullopt : end[i], *steps[i])
                 : Run{});
    }
  }
  while (next_axis() < x.rank()) keep({.count = x[next_axis()]});
  return selection;
}

// The older op has a bool for each axis.
absl::StatusOr<Dims> ReversedAxes(const ShapeContext& c) {
  if (c.dtype(1) != DType::kBool) return c.IntVector(1, "the axes");
  GRAPHKIT_REQUIRE(c.shape(1) == Shape{c.shape(0).rank()}, "flags of shape ", c.shape(1),
                   " do not suit ", c.shape(0));
  Dims axes;
  for (int axis = 0; axis < c.shape(0).rank(); ++axis) {
    if (c.input(1).data<bool>()[axis]) axes.push_back(axis);
  }
  return axes;
}

absl::StatusOr<Selection> SelectReversed(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  Selection selection{.dims = x.dims()};
  if (!c.has_value(1)) return selection;
  for (const int64_t size : x.dims()) selection.runs.push_back({.count = size});
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims axes, ReversedAxes(c));
  for (const int64_t given : axes) {
    GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(given, x.rank()));
    GRAPHKIT_REQUIRE(selection.runs[axis].step == 1, "axis ", axis, " is given twice");
    selection.runs[axis] = {.start = x[axis] - 1, .count = x[axis], .step = -1};
  }
  return selection;
}

// Fills the outputs with consecutive parts of `x`.
void Cut(const KernelContext& c, const Tensor& x, int64_t axis) {
  // As for the gates of a recurrent cell, whose views would cost more than their copies.
  const bool is_one_short_row =
      x.device() == nullptr && x.size() <= (1 << 14) && x.shape().num_elements(0, axis) == 1;
  int64_t start = 0;
  for (int i = 0; i < c.num_outputs(); ++i) {
    const Tensor& out = c.output(i);
    if (is_one_short_row) {
      CopyRun(x, std::exchange(start, start + out.size()), out, 0, out.size());
      continue;
    }
    const Tensor part = x.Slice(axis, start, out.rank() < x.rank() ? 1 : out.dim(axis));
    Copy(part, out.Reshape(part.shape()));
    start += part.dim(axis);
  }
}

absl::StatusOr<Shapes> SplitShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(1));
  const int64_t count = c.attr<int64_t>("num_split");
  if (!c.has_value(0)) return Shapes(count, Shape::UnknownDims(x.rank()));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(0, x.rank()));
  GRAPHKIT_REQUIRE(Divides(count, x[axis]), "axis ", axis, " of ", x, " does not divide into ",
                   count, " equal parts");
  return Shapes(count, WithDim(x, axis, DivideSize(x[axis], count)));
}

absl::StatusOr<Shapes> SplitVShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  const int64_t count = c.attr<int64_t>("num_split");
  if (!c.has_value(2)) return Shapes(count, Shape::UnknownDims(x.rank()));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(2, x.rank()));
  if (!c.has_value(1)) return Shapes(count, WithDim(x, axis, kUnknownDim));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims sizes, c.IntVector(1, "the sizes"));
  int64_t total = 0;
  for (const int64_t size : sizes) total = AddSizes(total, std::max<int64_t>(size, 0));
  const int64_t open = std::ranges::count(sizes, -1);
  GRAPHKIT_REQUIRE(std::ssize(sizes) == count && std::ranges::min(sizes) >= -1 && open <= 1 &&
                       (open == 1 ? Reaches(x[axis], total) : Compatible(x[axis], total)),
                   "cannot split axis ", axis, " of ", x, " into ", count, " parts of sizes ",
                   FormatDims(sizes));
  const int64_t rest = x[axis] == kUnknownDim ? kUnknownDim : x[axis] - total;
  Shapes shapes;
  for (const int64_t size : sizes) shapes.push_back(WithDim(x, axis, size == -1 ? rest : size));
  return shapes;
}

template <int kValue, int kAxis>
absl::Status SplitCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(kAxis, c.shape(kValue).rank()));
  Cut(c, c.input(kValue), axis);
  return absl::OkStatus();
}

absl::StatusOr<Shapes> UnpackShape(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Shape x, c.Ranked(0));
  const int64_t count = c.attr<int64_t>("num");
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(c.attr<int64_t>("axis"), x.rank()));
  GRAPHKIT_REQUIRE(Compatible(x[axis], count), "axis ", axis, " of ", x, " does not have size ",
                   count);
  return Shapes(count, WithoutDim(x, axis));
}

absl::Status UnpackCpu(const KernelContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis,
                            ResolveAxis(c.attr<int64_t>("axis"), c.shape(0).rank()));
  Cut(c, c.input(0), axis);
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> SliceOps() {
  return {
      Selecting<SelectReversed>("Reverse"),
      Selecting<SelectReversed>("ReverseV2"),
      With(Selecting<SelectBox>("Slice"), LayoutRule::kPerAxis),
      With(Copying("Split", SplitShape, SplitCpu<1, 0>, {0}), LayoutRule::kAlongAxis),
      With(Copying("SplitV", SplitVShape, SplitCpu<0, 2>, {1, 2}), LayoutRule::kAlongAxis),
      Selecting<SelectStrided>("StridedSlice"),
      Replacing<SelectStrided, 4>("TensorStridedSliceUpdate", {1, 2, 3}),
      Copying("Unpack", UnpackShape, UnpackCpu),
      Selecting<SelectForXlaSlice>("XlaDynamicSlice"),
      Replacing<SelectForXlaUpdate, 1>("XlaDynamicUpdateSlice", {2}),
  };
}

}  // namespace graphkit
