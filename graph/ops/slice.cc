// Ops that copy out parts of a tensor. Each describes its parts as views, from which both the shape
// rule and the kernel follow.
#include <algorithm>
#include <bit>
#include <optional>

#include "graphkit/graph/ops/from_views.h"
#include "graphkit/graph/ops/registry.h"

namespace graphkit {
namespace {

absl::StatusOr<Views> Slice(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims begin, c.IntVector(1, "begin"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims size, c.IntVector(2, "size"));
  Tensor x = c.input(0);
  const auto mismatch = [&] {
    return Invalid("cannot take ", FormatDims(size), " at ", FormatDims(begin), " from ",
                   c.shape(0));
  };
  if (std::ssize(begin) != x.rank() || std::ssize(size) != x.rank()) return mismatch();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (begin[axis] < 0 || begin[axis] > x.dim(axis)) return mismatch();
    const int64_t rest = x.dim(axis) - begin[axis];
    if (size[axis] < -1 || size[axis] > rest) return mismatch();
    x = x.Slice(axis, begin[axis], size[axis] == -1 ? rest : size[axis]);
  }
  return Views{{x}};
}

// One entry of a Python-style subscript.
struct Subscript {
  std::optional<int64_t> begin;
  std::optional<int64_t> end;
  int64_t step;
};

Tensor ApplyRange(const Tensor& x, int axis, const Subscript& range) {
  const int64_t size = x.dim(axis);
  const bool forward = range.step > 0;
  const int64_t low = forward ? 0 : -1;
  const int64_t high = forward ? size : size - 1;
  const auto resolve = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t begin = range.begin ? resolve(*range.begin) : forward ? low : high;
  const int64_t end = range.end ? resolve(*range.end) : forward ? high : low;
  const int64_t span = forward ? end - begin : begin - end;
  return x.Slice(axis, begin, span <= 0 ? 0 : 1 + std::abs((span - 1) / range.step), range.step);
}

absl::StatusOr<Views> StridedSlice(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims begin, c.IntVector(1, "begin"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims end, c.IntVector(2, "end"));
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims steps, c.IntVector(3, "strides"));
  const int count = static_cast<int>(begin.size());
  GRAPHKIT_REQUIRE(begin.size() == end.size() && begin.size() == steps.size() && count < 32,
                   "begin, end and strides must have one length, below 32");
  const auto mask = [&](absl::string_view name) {
    return static_cast<uint32_t>(c.attr<int64_t>(name)) & ((1U << count) - 1);
  };
  const uint32_t ellipses = mask("ellipsis_mask");
  const uint32_t new_axes = mask("new_axis_mask") & ~ellipses;
  GRAPHKIT_REQUIRE(std::popcount(ellipses) <= 1, "there is more than one ellipsis");
  Tensor x = c.input(0);
  const int untouched = x.rank() - (count - std::popcount(ellipses | new_axes));
  GRAPHKIT_REQUIRE(untouched >= 0, "too many subscripts for shape ", x.shape());

  Dims dims;
  int axis = 0;
  const auto keep_until = [&](int stop) {
    while (axis < stop) dims.push_back(x.dim(axis++));
  };
  for (int i = 0; i < count; ++i) {
    const auto has = [i](uint32_t bits) { return (bits >> i & 1) != 0; };
    if (has(ellipses)) {
      keep_until(axis + untouched);
    } else if (has(new_axes)) {
      dims.push_back(1);
    } else if (has(mask("shrink_axis_mask"))) {
      const int64_t size = x.dim(axis);
      GRAPHKIT_REQUIRE(steps[i] > 0, "a single index needs a positive stride");
      GRAPHKIT_REQUIRE(begin[i] >= -size && begin[i] < size, "index ", begin[i],
                       " is out of range for axis ", axis, " of ", c.shape(0));
      x = x.Slice(axis++, begin[i] < 0 ? begin[i] + size : begin[i], 1);
    } else {
      GRAPHKIT_REQUIRE(steps[i] != 0, "stride ", i, " is 0");
      x = ApplyRange(x, axis,
                     {.begin = has(mask("begin_mask")) ? std::nullopt : std::optional(begin[i]),
                      .end = has(mask("end_mask")) ? std::nullopt : std::optional(end[i]),
                      .step = steps[i]});
      keep_until(axis + 1);
    }
  }
  keep_until(x.rank());
  return Views{{x, dims}};
}

absl::StatusOr<Views> Reverse(const ShapeContext& c) {
  GRAPHKIT_ASSIGN_OR_RETURN(Dims axes, c.IntVector(1, "the axes"));
  Tensor x = c.input(0);
  for (int64_t& axis : axes) {
    GRAPHKIT_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank()));
    GRAPHKIT_REQUIRE(std::count(axes.data(), &axis, axis) == 0, "axis ", axis, " is given twice");
    x = x.Slice(axis, x.dim(axis) - 1, x.dim(axis), -1);
  }
  return Views{{x}};
}

Views Cut(const Tensor& x, int64_t axis, const Dims& sizes) {
  Views parts;
  int64_t start = 0;
  for (const int64_t size : sizes) {
    parts.emplace_back(x.Slice(axis, start, size));
    start += size;
  }
  return parts;
}

absl::StatusOr<Views> Split(const ShapeContext& c) {
  const Tensor& x = c.input(1);
  const int64_t count = c.attr<int64_t>("num_split");
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(0, x.rank()));
  GRAPHKIT_REQUIRE(x.dim(axis) % count == 0, "axis ", axis, " of ", x.shape(),
                   " does not divide into ", count, " equal parts");
  return Cut(x, axis, Dims(count, x.dim(axis) / count));
}

absl::StatusOr<Views> SplitV(const ShapeContext& c) {
  const Tensor& x = c.input(0);
  GRAPHKIT_ASSIGN_OR_RETURN(const Dims wanted, c.IntVector(1, "the sizes"));
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, c.Axis(2, x.rank()));
  int64_t total = 0;
  for (const int64_t size : wanted) total = AddSizes(total, std::max<int64_t>(size, 0));
  Dims sizes = wanted;
  if (auto* open = std::ranges::find(sizes, -1); open != sizes.end() && total <= x.dim(axis)) {
    *open = x.dim(axis) - std::exchange(total, x.dim(axis));
  }
  GRAPHKIT_REQUIRE(std::ssize(sizes) == c.attr<int64_t>("num_split") && total == x.dim(axis) &&
                       Shape(sizes).IsKnown(),
                   "cannot split axis ", axis, " of ", x.shape(), " into ",
                   c.attr<int64_t>("num_split"), " parts of sizes ", FormatDims(wanted));
  return Cut(x, axis, sizes);
}

absl::StatusOr<Views> Unpack(const ShapeContext& c) {
  const Tensor& x = c.input(0);
  GRAPHKIT_ASSIGN_OR_RETURN(const int64_t axis, ResolveAxis(c.attr<int64_t>("axis"), x.rank()));
  GRAPHKIT_REQUIRE(x.dim(axis) == c.attr<int64_t>("num"), "axis ", axis, " of ", x.shape(),
                   " does not have size ", c.attr<int64_t>("num"));
  Views parts = Cut(x, axis, Dims(x.dim(axis), 1));
  for (View& part : parts) part.shape = WithoutDim(x.shape(), axis);
  return parts;
}

}  // namespace

std::vector<Op> SliceOps() {
  return {
      FromViews<Reverse>("ReverseV2"),
      FromViews<Slice>("Slice"),
      FromViews<Split>("Split"),
      FromViews<SplitV>("SplitV"),
      FromViews<StridedSlice>("StridedSlice"),
      FromViews<Unpack>("Unpack"),
  };
}

}  // namespace graphkit
