#include "graphkit/graph/builder/layout_ops.h"

#include <algorithm>

#include "graphkit/graph/builder/array_ops.h"
#include "graphkit/graph/builder/draft/context.h"

namespace graphkit {
namespace {

// `sizes` as an operand for Reshape. `size_of` gives those that are not known.
Input SizesOperand(const Shape& sizes, absl::FunctionRef<Expr(int64_t axis)> size_of) {
  if (sizes.IsKnown() || (std::ranges::count(sizes.dims(), Shape::kUnknownDim) == 1 &&
                          std::ranges::count(sizes.dims(), 0) == 0))
    return sizes;
  Inputs parts;
  for (int64_t axis = 0; axis < sizes.rank(); ++axis)
    parts.push_back(sizes[axis] >= 0 ? Input(sizes[axis]) : Input(size_of(axis)));
  return Pack(parts);
}

Expr SplitLanes(Expr x, const LayoutSteps& steps, const LayoutOptions& options) {
  const int64_t channels = steps.channel_axis;
  const int64_t rank = steps.split.rank() - 1;
  if (steps.padding > 0 || (options.pad_channels && steps.split[channels] == Shape::kUnknownDim)) {
    std::vector<int64_t> at_the_end(2 * rank, 0);
    at_the_end[2 * channels + 1] = std::max<int64_t>(steps.padding, 1);
    const Expr paddings =
        Constant(Tensor::Of<int32_t>({rank, 2}, {at_the_end.begin(), at_the_end.end()}));
    x = Pad(x, steps.padding > 0 ? paddings : paddings * (-ShapeOf(x)[channels] % options.lanes));
  }
  return Reshape(x, SizesOperand(steps.split, [&](int64_t axis) {
                   const Expr size = ShapeOf(x)[axis > channels ? axis - 1 : axis];
                   return axis == channels ? size / options.lanes : size;
                 }));
}

Expr MergeLanes(const Expr& x, const LayoutSteps& steps, const LayoutOptions& options) {
  return Reshape(x, SizesOperand(steps.result, [&](int64_t axis) {
                   const Expr size = ShapeOf(x)[axis > steps.channel_axis ? axis + 1 : axis];
                   return axis == steps.channel_axis ? size * options.lanes : size;
                 }));
}

}  // namespace

Expr ConvertLayout(const Expr& x, Layout from, Layout to, const LayoutOptions& options,
                   Location location) {
  if (!x.ok()) return x;
  const auto fail = [&](const absl::Status& error) {
    return internal::Fail(WithContext(error, "ConvertLayout"), location);
  };
  if (IsEager() && !x.is_node()) {
    absl::StatusOr<Tensor> converted = ConvertLayout(x.tensor(), from, to, options);
    return converted.ok() ? Expr(*std::move(converted)) : fail(converted.status());
  }
  const absl::StatusOr<LayoutSteps> steps = PlanLayout(x.shape(), from, to, options);
  if (!steps.ok()) return fail(steps.status());
  const NameScope scope(Cat(from, "_to_", to));
  const Expr moved =
      Transpose(steps->split.has_rank() ? SplitLanes(x, *steps, options) : x, steps->order);
  return std::ssize(steps->order) > steps->result.rank() ? MergeLanes(moved, *steps, options)
                                                         : moved;
}

}  // namespace graphkit
